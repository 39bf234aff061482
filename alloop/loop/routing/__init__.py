"""The command `route`, which divides items between the model and people. See docs/routing.md."""
