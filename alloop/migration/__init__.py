"""Reads what earlier releases stored, so that no other package has to know about it."""
