"""A table of fixed questions, which are asked of every text. See docs/questions.md."""
