"""Sends batches to Label Studio as tasks, and pulls the answers. docs/label-studio.md explains each guard."""
