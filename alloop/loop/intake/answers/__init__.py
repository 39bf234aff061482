"""Decides what an incoming answer adds to the log: a vote, a correction or nothing. Start at `rule.py`."""
