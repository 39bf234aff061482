"""Finds the classes that rest on one passage of a long text, and predicts them from that passage."""
