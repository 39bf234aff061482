"""Batches: picked, sent out, and pulled back."""
