"""Reads and writes entities as other programs do: as tokens and tags, or with offsets in UTF-16 units."""
