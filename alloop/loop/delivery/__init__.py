"""What a project delivers: predictions, exports and the report."""
