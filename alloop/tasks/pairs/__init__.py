"""The task of choosing one class for two texts together."""
