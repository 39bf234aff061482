"""The cache on disk, which holds what takes long to compute and can always be computed again."""
