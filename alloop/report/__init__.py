"""Presents results to people: in the terminal, in a notebook, and in the HTML report."""
