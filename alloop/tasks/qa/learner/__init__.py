"""The readers, which are the models that find an answer's span, and their training."""
