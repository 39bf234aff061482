"""Named entities: spans of a text, each of a class. See docs/ner.md."""
