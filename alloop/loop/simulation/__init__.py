"""Runs the loop on labelled data, with a simulated annotator who gives the known labels."""
