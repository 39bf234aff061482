"""The steps that concern annotators: judging them, and leaving some out."""
