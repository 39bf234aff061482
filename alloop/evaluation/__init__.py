"""The statistics behind the scores, the gain, the advice and the promises. See docs/curve.md."""
