"""Finishes a pool to a target accuracy, with as few of people's labels as it can. See docs/finishing.md."""
