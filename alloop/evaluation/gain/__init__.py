"""Whether the picks beat random. See docs/curve.md."""
