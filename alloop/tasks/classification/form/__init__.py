"""The Label Studio form for choosing a class."""
