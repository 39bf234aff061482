"""A model's answers with the score that decides which of them go to people."""

from collections.abc import Callable

import pandas as pd

from alloop.errors import UsageError
from alloop.hashing import derive_seed
from alloop.models.base import Model, sliced
from alloop.settings import Settings

Scorer = Callable[[pd.DataFrame], pd.DataFrame]


def scorer(model: Model, settings: Settings) -> Scorer:
    """Gives `key`, `predicted`, `confidence`, `uncertainty` and `score`, for any number of items."""
    name = settings.route.score if model.can_pick else None  # with one class, there is nothing to compare
    if name:
        from alloop.acquisition.registry import load_strategy

        strategy = load_strategy(name, settings.acquire.options.get(name))
        if name == "random":
            raise UsageError("`random` scores all items alike, so it cannot route. Choose another score.")
        sample = model.sampler(settings.model.samples, derive_seed(settings.seed, "route"))

    def score(items: pd.DataFrame) -> pd.DataFrame:
        scored = model.predict_all(items).rename(columns={"value": "predicted"}).assign(key=items["key"])
        if not name:
            return scored.assign(score=scored["uncertainty"])
        chunks = sliced(items, model.chunk_size, f"Scoring by {name}")
        scores = [each for chunk in chunks for each in strategy.score(sample(chunk)).tolist()]
        return scored.assign(score=pd.array(scores, "float64"))

    return score


def beside(items: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([items, scored.drop(columns="key")], axis=1)
