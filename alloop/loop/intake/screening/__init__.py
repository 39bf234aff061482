"""What `init` and `add` do with records of papers: each paper becomes one item, with its decisions."""
