"""The steps that concern annotators: comparing them, and leaving some out."""
