"""The steps of a round: picking a batch, sending it, and pulling its answers."""
