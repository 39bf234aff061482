"""A strategy has two steps: it scores the pool chunk by chunk, then selects from a shortlist."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

from alloop.models.base import Need, Samples

if TYPE_CHECKING:
    from torch import Tensor


class Shortlist(Protocol):
    """The best-scored items, best first."""

    @property
    def scores(self) -> Tensor: ...

    @property
    def seed(self) -> int:
        """For any randomness of the strategy's own."""

    def features(self) -> Tensor:
        """(items, dimensions), with like items close."""

    def samples(self, seed: int, rows: Sequence[int] | None = None) -> Samples:
        """Fresh samples for these rows, or for all. The same seed gives the same weights."""


class Strategy(ABC):
    """Register a subclass under the `alloop.strategies` entry point to make it a `--strategy`."""

    cold_start: ClassVar[bool] = True
    """Until there is a model, whether a batch is chosen to cover the pool. Otherwise it is random."""

    needs: ClassVar[tuple[Need, ...]] = ()
    """Which of `Samples.logits`, `features` and `labeled` it calls. Not every task's model has them."""

    tasks: ClassVar[tuple[str, ...] | None] = None
    """The tasks that it serves, by name. None: all that have what it needs."""

    @abstractmethod
    def score(self, samples: Samples) -> Tensor:
        """(items,): higher is more worth labelling. An item's score must not depend on the others."""

    def shortlist_size(self, k: int) -> int:
        return 5 * k

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int] | None:
        """Override to choose k distinct rows yourself, best first. Otherwise `--select` does."""
        return None


def selects(strategy: Strategy) -> bool:
    """Whether it makes its own selection."""
    return type(strategy).select is not Strategy.select
