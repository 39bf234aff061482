"""What goes out: predictions, routes, exports and the report."""
