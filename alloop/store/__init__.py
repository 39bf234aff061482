"""A project's folder: its tables, its lock and its format version."""
