"""Generated questions for the demo."""
