"""Entities as other programs write them: as tokens and tags, or with offsets that count differently."""
