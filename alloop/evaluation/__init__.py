"""The test set, the two arms and the curve. See docs/curve.md."""
