"""The classifiers, and their training."""
