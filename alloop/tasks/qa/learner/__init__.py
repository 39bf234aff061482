"""The span readers, and their training."""
