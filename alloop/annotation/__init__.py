"""The channels to annotators: Label Studio, files and the simulated annotator, behind one interface."""
