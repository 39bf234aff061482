"""Scores and selectors. The names here are what a strategy in another package may use."""

from alloop.acquisition.base import Shortlist, Strategy
from alloop.models.base import Samples

__all__ = ["Samples", "Shortlist", "Strategy"]
