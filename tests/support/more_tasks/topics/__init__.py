"""A task that alloop knows nothing of: any number of topics for a text."""
