"""What people's labels show of each source of suggestions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alloop.frames import Examples, Keyed, Scored, places
from alloop.store.log import NO_CLASS
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

PRIOR_ITEMS = 10  # a class starts with so many chances at the source's overall rate
UNTRIED = 0.6  # the rate of a source that no label has checked yet


def answered(items: Keyed, own: pd.DataFrame) -> Scored:
    """The items that one source answers, with its answer as `predicted`."""
    rows = places(items["key"], own["key"])
    return items[rows >= 0].assign(predicted=own["value"].array.take(rows[rows >= 0]))


def rates(tallies: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    """Each class's hits over its chances. One with few is taken to be like the others."""
    hits, chances = np.sum(list(tallies.values()), 0)
    overall = (hits + 2 * UNTRIED) / (chances + 2)
    return {
        each: (own + PRIOR_ITEMS * overall) / (size + PRIOR_ITEMS) for each, (own, size) in tallies.items()
    }


def trusted(task: Task, suggestions: pd.DataFrame, training: Examples) -> pd.DataFrame:
    """With `trust`, the chance that a suggestion is right, and only the most trusted one for each item."""
    parts, by_class = [], task.has_classes and not task.labels.is_set
    for _, own in suggestions.groupby("source"):
        checked = answered(training, own)
        right = task.metric.right(checked["predicted"].tolist(), checked) if len(checked) else np.zeros(0)
        # Where it gives a confidence, its surer half is judged apart from the rest.
        kinds = (own["value"] if by_class else "") + (own["confidence"] > own["confidence"].median()).astype(
            "str"
        )
        theirs = kinds.to_numpy()[places(checked["key"], own["key"])]
        tallies = {kind: (right[theirs == kind].sum(), (theirs == kind).sum()) for kind in kinds.unique()}
        parts.append(own.assign(trust=kinds.map(rates(tallies))))
    return pd.concat(parts).sort_values("trust", ascending=False, kind="stable").drop_duplicates("key")


def tested(task: Task, suggestions: pd.DataFrame, test: Examples, weights: Scores) -> dict[str, Scored]:
    """For each source, the test items that it answers, with their `weight`."""
    test, found = test.assign(weight=weights), {}
    for name, own in suggestions.groupby("source"):
        items = answered(test, own)
        only_hits = task.metric.lists_only_hits(own["value"])
        found[str(name)] = (
            test.assign(predicted=items["predicted"]).fillna({"predicted": NO_CLASS}) if only_hits else items
        )
    return found


def scores_on(task: Task, predicted: "pd.Series[str]", items: Scored) -> dict[str, float]:
    """Of the `predicted` answers for these of `tested`'s items. None, if they cannot show any."""
    if not task.metric.support(items):
        return {}
    return task.metric.scores(predicted[items.index].tolist(), items, items["weight"].to_numpy())
