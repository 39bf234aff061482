"""Runs the local Label Studio server, and talks to it or to any other."""
