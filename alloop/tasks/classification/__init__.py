"""The task of choosing one class for each text."""
