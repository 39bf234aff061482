"""The two ways in which Liu et al. train a Bayesian head, applied to frozen features."""
