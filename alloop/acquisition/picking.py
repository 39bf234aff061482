"""Runs a strategy over a pool, holding only a shortlist in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.acquisition.base import Strategy
from alloop.acquisition.representative import most_representative
from alloop.acquisition.scores import margin
from alloop.acquisition.selectors import spread, without_near_copies
from alloop.errors import AlloopError
from alloop.hashing import derive_seed, uniform
from alloop.models.base import Learner, Model, Sampler, Samples, joined
from alloop.progress import progress

FEWEST_CANDIDATES = 1500  # a small batch still has to speak for many doubtful items
SPARE_CANDIDATES = 5000  # kept below the shortlist, to take the places of near-copies on it


@dataclass(frozen=True)
class Picker:
    learner: Learner
    model: Model
    samples: int
    seed: int

    def pick(self, strategy: Strategy, select: str, chunks: Iterable[pd.DataFrame], k: int) -> pd.DataFrame:
        """Up to k of the items, best first, with their `score`."""
        size = max(k, strategy.shortlist_size(k))
        if strategy.selects:
            return self._own_selection(strategy, self._best(strategy, chunks, size), k)
        if select in ("top", "power"):
            return self._best(strategy, chunks, k, in_proportion=select == "power")
        if select == "representative":
            size = max(size, FEWEST_CANDIDATES)
        items = self._best(strategy, chunks, size + SPARE_CANDIDATES)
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

    def _best(
        self, strategy: Strategy, chunks: Iterable[pd.DataFrame], size: int, *, in_proportion: bool = False
    ) -> pd.DataFrame:
        def best(frames: list[pd.DataFrame]) -> pd.DataFrame:
            return pd.concat(frames).sort_values(["priority", "luck"], ascending=False).head(size)

        name = type(strategy).__name__
        sample = self.model.sampler(self.samples, derive_seed(self.seed, "score"))
        kept: list[pd.DataFrame] = []
        for items in chunks:
            samples = sample(items)
            scores = strategy.score(samples).double().cpu().numpy()
            if scores.shape != (len(items),) or not np.isfinite(scores).all():
                raise AlloopError(f"{name}.score must return one finite number for each item.")
            if in_proportion and scores.min() < 0:
                raise AlloopError(
                    f"{name} gives scores below 0, so `power` cannot use them. Choose `diverse`."
                )
            # Luck comes from the key, so neither the pool's order nor the chunk size plays a part.
            luck = uniform(self.seed, "luck", items["key"])
            # The largest score over an exponential draw is a sample in proportion to the score.
            priority = scores / -np.log(luck) if in_proportion else scores
            doubt = margin(samples.probs).cpu().numpy()
            kept.append(items.assign(score=scores, priority=priority, luck=luck, doubt=doubt))
            if sum(map(len, kept)) > 2 * size:
                kept = [best(kept)]
        return best(kept)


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
