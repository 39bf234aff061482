"""The loop with an annotator who knows the answers."""
