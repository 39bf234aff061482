"""The command `watch`, which runs the loop unattended and keeps the annotators supplied with items."""
