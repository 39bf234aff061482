"""The defaults that `--help` shows, which must load at once."""

DEFAULT_TASK = "classification"
USUAL_CONFIDENCE = 0.95
