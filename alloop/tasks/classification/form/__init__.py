"""The form for choosing a class."""
