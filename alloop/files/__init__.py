"""Users' files in, tables out."""
