"""Reads the records of papers that literature databases and screening programs export."""
