"""One class for each document."""
