"""The model, its curve and its gain over random."""
