"""Decides which items the model may label alone, and what that promises. See docs/routing.md."""
