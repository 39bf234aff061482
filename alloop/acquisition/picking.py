"""Runs a strategy over a pool, holding only a shortlist in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.acquisition.base import Strategy
from alloop.acquisition.selectors import spread
from alloop.errors import AlloopError
from alloop.hashing import derive_seed
from alloop.models.base import Learner, Model, Samples

DEFAULT_SELECT = "diverse"


@dataclass(frozen=True)
class Picker:
    learner: Learner
    model: Model
    samples: int
    seed: int

    def pick(
        self, strategy: Strategy, select: str | None, chunks: Iterable[pd.DataFrame], k: int
    ) -> pd.DataFrame:
        """Up to k of the items, best first, with their `score`."""
        select = select or DEFAULT_SELECT
        size = k if select == "top" and not strategy.selects else max(k, strategy.shortlist_size(k))
        items = self._shortlist(strategy, chunks, size)
        if len(items) <= k:
            return items
        shortlist = _Shortlist(self, items)
        rows = (
            strategy.select(shortlist, k)
            if strategy.selects
            else spread(shortlist.features(), k, shortlist.seed)
        )
        chosen = [] if rows is None else [int(row) for row in rows]
        if len(chosen) != k or len(set(chosen) & set(range(len(items)))) != k:
            raise AlloopError(f"{type(strategy).__name__}.select must return {k:,} distinct shortlist rows.")
        return items.iloc[chosen]

    def _shortlist(self, strategy: Strategy, chunks: Iterable[pd.DataFrame], size: int) -> pd.DataFrame:
        def best(frames: list[pd.DataFrame]) -> pd.DataFrame:
            # The key settles equal scores, so the pool's order and the chunk size play no part.
            return pd.concat(frames).sort_values(["score", "key"], ascending=[False, True]).head(size)

        sample = self.model.sampler(self.samples, derive_seed(self.seed, "score"))
        kept: list[pd.DataFrame] = []
        for items in chunks:
            scores = strategy.score(sample(items)).double().cpu().numpy()
            if scores.shape != (len(items),) or not np.isfinite(scores).all():
                raise AlloopError(f"{type(strategy).__name__}.score must return one finite number an item.")
            kept.append(items.assign(score=scores))
            if sum(map(len, kept)) > 2 * size:
                kept = [best(kept)]
        return best(kept)


@dataclass(frozen=True)
class _Shortlist:
    picker: Picker
    items: pd.DataFrame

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
        sample, size = self.picker.model.sampler(self.picker.samples, seed), self.picker.model.chunk_size
        chunks = [sample(items.iloc[start : start + size]) for start in range(0, len(items), size)]
        return Samples(torch.cat([c.probs.cpu() for c in chunks]), torch.cat([c.parts.cpu() for c in chunks]))
