"""The annotators: what each has done, and whether one stands out."""
