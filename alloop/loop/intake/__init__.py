"""Brings items, labels and classes into a project, and removes items from it."""
