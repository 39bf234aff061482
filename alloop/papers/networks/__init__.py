"""The networks of Liu et al. (2020) and Zhang et al. (2019), and the ways of sampling and training them."""
