"""The interface of a strategy, which scores the pool chunk by chunk, and then selects from a shortlist."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

from alloop.models.base import Need, Samples

if TYPE_CHECKING:
    from torch import Tensor


class Shortlist(Protocol):
    """The items with the highest scores, best first."""

    @property
    def scores(self) -> Tensor: ...

    @property
    def seed(self) -> int:
        """A seed for any random choices that the strategy makes."""

    def features(self) -> Tensor:
        """Return (items, dimensions), with similar items close together."""

    def samples(self, seed: int, rows: Sequence[int] | None = None) -> Samples:
        """Return fresh samples for these rows, or for all rows. The same seed gives the same weights."""


class Strategy(ABC):
    """Register a subclass under the `alloop.strategies` entry point to make it a `--strategy`."""

    cold_start: ClassVar[bool] = True
    """Whether batches are spread over the pool until there is a model. If false, they are random."""

    needs: ClassVar[tuple[Need, ...]] = ()
    """The optional methods of `Samples` that the strategy calls, such as `logits`. Some models lack them."""

    tasks: ClassVar[tuple[str, ...] | None] = None
    """The names of the tasks that the strategy serves, or None for every task that has what it needs."""

    @abstractmethod
    def score(self, samples: Samples) -> Tensor:
        """Return a score for each item, which is higher if the item is more worth labelling.

        An item's score must not depend on the other items.
        """

    def shortlist_size(self, k: int) -> int:
        """Return how many of the best-scored items a batch of k is selected from."""
        return 5 * k

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int] | None:
        """Override this to choose k distinct shortlist rows, best first. Otherwise `--select` chooses."""
        return None


def selects(strategy: Strategy) -> bool:
    """Return whether the strategy makes its own selection."""
    return type(strategy).select is not Strategy.select
