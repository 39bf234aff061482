"""The model that answers every question about a text, and its training."""
