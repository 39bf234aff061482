"""Scores chunks of the pool, on this machine or on a cluster, and keeps a shortlist of the best items."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.acquisition.base import Strategy
from alloop.acquisition.prefilter import estimated_entropy
from alloop.acquisition.scores import margin
from alloop.acquisition.templates import RepeatedTemplates
from alloop.errors import AlloopError
from alloop.frames import Content, Scored
from alloop.hashing import derive_seed, quick_uniform
from alloop.models.base import Model

ORDER = ["priority", "random_key"]  # the shortlist is sorted by these columns, both descending
SORTED_AT_ONCE = 16_384

Score = Callable[[Content], Scored]


@dataclass(frozen=True)
class Search:
    """The options of one pass over the pool, which keeps the best `size` items."""

    size: int
    samples: int
    seed: int
    in_proportion: bool = False
    demoted: RepeatedTemplates | None = None  # items of these templates rank below all others
    # If this is set, the pass is a prefilter: nothing is sampled, and only the items' keys are kept.
    prefilter_temperature: float | None = None

    def scorer(self, model: Model, strategy: Strategy) -> Score:
        """Draw the weights, and return a function that scores a chunk.

        The function adds the columns `score` and `margin_uncertainty`, and those in `ORDER`.
        """
        if (temperature := self.prefilter_temperature) and (logits := model.mean_logits()):
            return lambda items: items[["key"]].assign(
                **self._order(items, estimated_entropy(logits(items), temperature).cpu().numpy())
            )
        name, sample = type(strategy).__name__, model.sampler(self.samples, derive_seed(self.seed, "score"))

        def score(items: Content) -> Scored:
            samples = sample(items)
            scores = strategy.score(samples).double().cpu().numpy()
            if scores.shape != (len(items),) or not np.isfinite(scores).all():
                raise AlloopError(f"{name}.score must return one finite number for each item.")
            if self.in_proportion and scores.min() < 0:
                raise AlloopError(
                    f"{name} gives scores below 0, so `power` cannot use them. Choose `diverse`."
                )
            uncertainty = margin(samples.mean).cpu().numpy()
            columns = {"score": scores, **self._order(items, scores), "margin_uncertainty": uncertainty}
            return pd.concat([items, pd.DataFrame(columns, items.index)], axis=1)

        return score

    def _order(self, items: Content, scores: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        # The random key breaks ties. It is derived from the item's key, so that the result depends on neither
        # the pool's order nor the chunk size.
        random_key = quick_uniform(self.seed, "luck", items["key"])
        # Ranking by the score divided by an exponential variate samples items in proportion to their scores.
        priority = scores / -np.log(random_key) if self.in_proportion else scores
        if self.demoted:
            priority = np.where(self.demoted.match(items), -np.inf, priority)
        return {"priority": priority, "random_key": random_key}

    def shortlist(self, scored: Iterable[Scored]) -> Scored:
        """Return the best rows of all the chunks, best first."""

        def best(frames: list[Scored]) -> Scored:
            return pd.concat(frames).sort_values(ORDER, ascending=False).head(self.size)

        kept: list[pd.DataFrame] = []
        for chunk in scored:
            kept.append(chunk)
            if sum(map(len, kept)) > 2 * self.size + SORTED_AT_ONCE:
                kept = [best(kept)]
        return best(kept)
