"""Scores and selections for batches. A strategy in another package may use the names exported here."""

from alloop.acquisition.base import Shortlist, Strategy
from alloop.models.base import Samples

__all__ = ["Samples", "Shortlist", "Strategy"]
