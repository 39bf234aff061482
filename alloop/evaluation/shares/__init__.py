"""The statistics of `alloop shares`. See docs/shares.md."""
