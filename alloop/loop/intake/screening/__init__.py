"""Reads records of papers for `init` and `add`: each paper becomes one item, with its screening decisions."""
