"""Turns text into tokens, windows, n-grams and topics, and detects keywords and languages in it."""
