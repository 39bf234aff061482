"""What an exported model needs besides its weights, and shares with the project. None of it trains."""
