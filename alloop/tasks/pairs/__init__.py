"""One class for two texts together."""
