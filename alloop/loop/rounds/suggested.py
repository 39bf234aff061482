"""Uses the sources' suggestions in a batch: to choose items, and to offer answers to annotators."""

import numpy as np
import pandas as pd

from alloop.evaluation.sources import answered, trusted
from alloop.frames import Content, Keyed, among
from alloop.models.base import Model
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

DISPUTED_SHARE = 0.5  # At most this share of the picks is chosen among items with a disputed suggestion.
LEAST_TRUST = 0.3  # A suggestion that is less likely to be right is neither disputed nor offered.
MOST_COMPARED = 50_000


def most_trusted(snapshot: Snapshot, task: Task) -> pd.DataFrame:
    """Return each item's most trusted suggestion, with its `trust`, if that is high enough."""
    if snapshot.suggestions.empty:
        return snapshot.suggestions.assign(trust=0.0)
    best = trusted(task, snapshot.suggestions, snapshot.with_content(snapshot.training_items))
    return best[best["trust"] >= LEAST_TRUST]


def disputed(snapshot: Snapshot, task: Task, model: Model, best: pd.DataFrame, candidates: Keyed) -> Keyed:
    """Return the candidates on which the model and a trusted source disagree, so that one is wrong."""
    items = candidates[among(candidates["key"], best["key"])].head(MOST_COMPARED)
    if items.empty:
        return items
    items = answered(snapshot.with_content(items), best)
    agree = task.metric.right(
        model.predict_all(items)["value"].tolist(), items.assign(value=items["predicted"])
    )
    return candidates.loc[items.index[~agree]]


def to_offer(items: Content, model: Model | None, best: pd.DataFrame) -> "pd.Series[str]":
    """Return the model's answer or a source's for each item, whichever is likelier to be right."""
    own = model.predict_all(items) if model else best[:0].assign(confidence=np.nan)
    own, theirs = own.reindex(items.index), best.set_index("key").reindex(items["key"]).set_axis(items.index)
    return own["value"].mask(theirs["trust"] > own["confidence"].fillna(0), theirs["value"])
