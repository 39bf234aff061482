"""The task of marking named entities, which are spans of a text with a class each. See docs/ner.md."""
