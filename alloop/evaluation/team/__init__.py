"""Measures what each annotator has done, and tests whether anyone stands out."""
