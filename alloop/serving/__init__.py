"""The code that an exported model shares with a project, besides the model itself. None of it trains."""
