"""What an answer that comes in adds to the log: a vote, a correction, or nothing. Start at `rule.py`."""
