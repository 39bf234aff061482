"""What comes in: items, labels and classes."""
