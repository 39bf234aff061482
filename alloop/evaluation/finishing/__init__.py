"""Bounds a draft's mistakes, and forecasts the labels that a target accuracy needs. See docs/finishing.md."""
