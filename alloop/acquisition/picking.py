"""Makes a strategy's picks, by searching the pool for a shortlist and then selecting from the shortlist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.acquisition.base import Strategy, selects
from alloop.acquisition.representative import most_representative
from alloop.acquisition.search import Search
from alloop.acquisition.selectors import spread, without_near_copies
from alloop.acquisition.templates import RepeatedTemplates, first_of_template
from alloop.errors import AlloopError
from alloop.frames import Content, Scored
from alloop.hashing import derive_seed
from alloop.models.base import Learner, Model, Sampler, Samples, joined
from alloop.progress import progress

FEWEST_CANDIDATES = 1500  # even a small batch has to represent many uncertain items
SPARE_CANDIDATES = 5000  # extra items below the shortlist, which replace the near-copies on it
FURTHER_SEARCHES = 2  # how often to search again when a few templates fill even the spare places

Find = Callable[[Search], Scored]  # runs a search over the pool, here or on a cluster


def points_of(learner: Learner, items: Content) -> Tensor:
    """Return the vectors that a selection compares. Items of one template all get its first item's vector.

    Their own features would set them far apart, because a number is rare and so outweighs the words around
    it.
    """
    return learner.embed(items)[torch.from_numpy(first_of_template(items, learner.content_columns))]


@dataclass(frozen=True)
class Picker:
    learner: Learner
    model: Model
    samples: int
    seed: int

    def pick(self, strategy: Strategy, select: str, find: Find, k: int) -> Scored:
        """Return up to k of the items that `find` searches, best first, with their `score`."""
        size = max(k, strategy.shortlist_size(k))
        if selects(strategy):
            # A shortlist of only k items, as `random` has, leaves nothing to choose, and must stay as it was
            # drawn.
            return self._own_selection(strategy, self._varied_shortlist(find, size, k if size > k else 0), k)
        if select in ("top", "power"):
            return find(Search(k, self.samples, self.seed, in_proportion=select == "power"))
        if select == "representative":
            size = max(size, FEWEST_CANDIDATES)
        items = self._varied_shortlist(find, size + SPARE_CANDIDATES, max(k, strategy.shortlist_size(k)))
        if len(items) <= k:
            return items
        points = points_of(self.learner, items)
        rows = without_near_copies(points, at_least=k, at_most=size)
        if select == "diverse":
            chosen = spread(points[rows], k, derive_seed(self.seed, "select"))
        else:
            uncertainties = torch.tensor(items["margin_uncertainty"].to_numpy())
            chosen = most_representative(points[rows], uncertainties[rows], k)
        return items.iloc[rows[chosen].numpy()]

    def _varied_shortlist(self, find: Find, size: int, wanted: int) -> Scored:
        """Return the best items, with at least `wanted` different templates among them if possible.

        If there are too few, the pool is searched again, and lower-scored items replace the repeats.
        """
        search, columns = Search(size, self.samples, self.seed), self.learner.content_columns
        items = find(search)
        for _ in range(FURTHER_SEARCHES):
            is_first = first_of_template(items, columns) == np.arange(len(items))
            if len(items) < size or is_first.sum() >= wanted:
                break
            search = replace(search, demoted=RepeatedTemplates.of(items[~is_first], columns, search.demoted))
            lower = find(search)
            lower = lower[np.isfinite(lower["priority"]) & ~lower.index.isin(items.index)]
            if lower.empty:
                break
            items = pd.concat([items[is_first], lower, items[~is_first]]).head(size)
        return items

    def _own_selection(self, strategy: Strategy, items: Scored, k: int) -> Scored:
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
    items: Scored
    sampler: Callable[[int], Sampler]

    @property
    def scores(self) -> Tensor:
        return torch.tensor(self.items["score"].to_numpy())

    @property
    def seed(self) -> int:
        return derive_seed(self.picker.seed, "select")

    def features(self) -> Tensor:
        return points_of(self.picker.learner, self.items)

    def samples(self, seed: int, rows: Sequence[int] | None = None) -> Samples:
        items = self.items if rows is None else self.items.iloc[list(rows)]
        sample, size = self.sampler(seed), self.picker.model.chunk_size
        return joined([sample(items.iloc[start : start + size]) for start in range(0, len(items), size)])
