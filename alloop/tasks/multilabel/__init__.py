"""Any number of classes for each document. See docs/multilabel.md."""
