"""The parts that the tasks' models are built from: encoders, caches, Bayesian heads and their training."""
