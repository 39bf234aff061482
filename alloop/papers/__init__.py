"""The networks, heads and baselines of the papers that alloop builds on, which settings choose by name."""
