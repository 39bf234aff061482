"""A strategy's picks: it has the pool searched for a shortlist, and selects from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd
import torch
from torch import Tensor

from alloop.acquisition.base import Strategy, selects
from alloop.acquisition.representative import most_representative
from alloop.acquisition.search import Search
from alloop.acquisition.selectors import spread, without_near_copies
from alloop.errors import AlloopError
from alloop.hashing import derive_seed
from alloop.models.base import Learner, Model, Sampler, Samples, joined
from alloop.progress import progress

FEWEST_CANDIDATES = 1500  # a small batch still has to speak for many doubtful items
SPARE_CANDIDATES = 5000  # kept below the shortlist, to take the places of near-copies on it

Find = Callable[[Search], pd.DataFrame]  # runs a search over the pool, here or on a cluster


@dataclass(frozen=True)
class Picker:
    learner: Learner
    model: Model
    samples: int
    seed: int

    def pick(self, strategy: Strategy, select: str, find: Find, k: int) -> pd.DataFrame:
        """Up to k of the items that `find` searches, best first, with their `score`."""
        size = max(k, strategy.shortlist_size(k))
        if selects(strategy):
            return self._own_selection(strategy, find(Search(size, self.samples, self.seed)), k)
        if select in ("top", "power"):
            return find(Search(k, self.samples, self.seed, in_proportion=select == "power"))
        if select == "representative":
            size = max(size, FEWEST_CANDIDATES)
        items = find(Search(size + SPARE_CANDIDATES, self.samples, self.seed))
        if len(items) <= k:
            return items
        points = self.learner.embed(items)
        rows = without_near_copies(points, at_least=k, at_most=size)
        if select == "diverse":
            chosen = spread(points[rows], k, derive_seed(self.seed, "select"))
        else:
            chosen = most_representative(points[rows], torch.tensor(items["doubt"].to_numpy())[rows], k)
        return items.iloc[rows[chosen].numpy()]

    def _own_selection(self, strategy: Strategy, items: pd.DataFrame, k: int) -> pd.DataFrame:
        if len(items) <= k:
            return items
        sampler = lru_cache(maxsize=1)(lambda seed: self.model.sampler(self.samples, seed))
        with progress("Selecting"):
            rows = strategy.select(_Shortlist(self, items, sampler), k)
        chosen = [] if rows is None else [int(row) for row in rows]
        if len(chosen) != k or len(set(chosen) & set(range(len(items)))) != k:
            raise AlloopError(f"{type(strategy).__name__}.select must return {k:,} distinct shortlist rows.")
        return items.iloc[chosen]


@dataclass(frozen=True)
class _Shortlist:
    picker: Picker
    items: pd.DataFrame
    sampler: Callable[[int], Sampler]

    @property
    def scores(self) -> Tensor:
        return torch.tensor(self.items["score"].to_numpy())

    @property
    def seed(self) -> int:
        return derive_seed(self.picker.seed, "select")

    def features(self) -> Tensor:
        return self.picker.learner.embed(self.items)

    def samples(self, seed: int, rows: Sequence[int] | None = None) -> Samples:
        items = self.items if rows is None else self.items.iloc[list(rows)]
        sample, size = self.sampler(seed), self.picker.model.chunk_size
        return joined([sample(items.iloc[start : start + size]) for start in range(0, len(items), size)])
