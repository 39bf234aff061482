"""Text as tokens, windows, word vectors or n-grams."""
