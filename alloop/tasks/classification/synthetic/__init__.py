"""Generated messages for the demo."""
