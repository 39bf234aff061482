"""The parts of networks that are trained by gradient descent."""
