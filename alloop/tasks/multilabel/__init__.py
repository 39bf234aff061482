"""The task of choosing any number of classes for each text. See docs/multilabel.md."""
