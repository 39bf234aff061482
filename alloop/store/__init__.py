"""Reads and writes a project's folder: its tables, its locks and its format version."""
