"""Measures and estimates whether the picks beat random ones. See docs/curve.md."""
