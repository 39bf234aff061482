"""Asks a language model about the items, and keeps its answers as suggestions."""
