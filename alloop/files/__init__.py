"""Reads users' files into tables, and writes tables to files."""
