"""The two ways in which Liu et al. (2020) train a Bayesian head, applied to frozen features."""
