"""Synthetic questions for the demo."""
