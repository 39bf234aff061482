"""What the model may label alone. See docs/routing.md."""
