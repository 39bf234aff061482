"""Networks that train by gradient descent."""
