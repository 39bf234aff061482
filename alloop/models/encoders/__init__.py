"""Finds, checks, pins and runs pretrained encoders."""
