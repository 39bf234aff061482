"""Synthetic messages for the demo."""
