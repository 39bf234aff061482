"""Feature components, Bayesian heads and their training."""
