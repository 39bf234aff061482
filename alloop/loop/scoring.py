"""Predicts items, with the score that decides which of them go to people."""

from collections.abc import Callable

import pandas as pd

from alloop.errors import UsageError
from alloop.frames import Content, Scored
from alloop.hashing import derive_seed
from alloop.models.base import Model, sliced
from alloop.serving.passages import passage_column
from alloop.tasks.base import Task

Scorer = Callable[[Content], Scored]


def scorer(model: Model, task: Task, name: str | None) -> Scorer:
    """Return a function that predicts items, and scores them by the named strategy or by uncertainty."""
    settings = task.settings
    name = name if model.can_pick else None  # A model with one class gives a strategy nothing to score.
    if name:
        from alloop.acquisition.registry import strategy_for

        strategy = strategy_for(task, name)
        if name == "random":
            raise UsageError("`random` scores all items alike, so it cannot route. Choose another score.")
        sample = model.sampler(settings.model.samples, derive_seed(settings.seed, "route"))

    def score(items: Content) -> Scored:
        scored = model.predict_all(items).rename(columns={"value": "predicted"}).assign(key=items["key"])
        if not name:
            return scored.assign(score=scored["uncertainty"])
        chunks = sliced(items, model.chunk_size, f"Scoring by {name}")
        scores = [each for chunk in chunks for each in strategy.score(sample(chunk)).tolist()]
        return scored.assign(score=pd.array(scores, "float64"))

    return score


def with_passages(score: Scorer, model: Model) -> Scorer:
    """Return a scorer that also quotes each prediction's deciding passage, if the `model` finds those."""

    def quoting(items: Content) -> Scored:
        scored = score(items)
        return scored.join(passage_column(model, items, scored["predicted"]))

    return quoting if model.has_passages else score


def with_scores(items: Content, score: Scorer) -> Scored:
    """Add the predictions and the scores to the items' own columns."""
    return pd.concat([items, score(items).drop(columns="key")], axis=1)
