"""Pretrained encoders: found, checked, pinned and read."""
