"""Scores each source of suggestions against people's labels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alloop.frames import Examples, Keyed, Scored, places
from alloop.store.log import NO_CLASS
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

PRIOR_ITEMS = 10  # The prior gives each class this many attempts at the source's overall rate.
UNTRIED = 0.6  # the assumed accuracy of a source that no label has checked yet


def answered(items: Keyed, own: pd.DataFrame) -> Scored:
    """Return the items that one source answers, with the source's answer as `predicted`."""
    rows = places(items["key"], own["key"])
    return items[rows >= 0].assign(predicted=own["value"].array.take(rows[rows >= 0]))


def rates(tallies: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    """Turn each class's (successes, attempts) into a rate, which is shrunk towards the overall rate."""
    hits, chances = np.sum(list(tallies.values()), 0)
    overall = (hits + 2 * UNTRIED) / (chances + 2)
    return {
        each: (own + PRIOR_ITEMS * overall) / (size + PRIOR_ITEMS) for each, (own, size) in tallies.items()
    }


def trusted(task: Task, suggestions: pd.DataFrame, training: Examples) -> pd.DataFrame:
    """Keep the suggestion that is likeliest to be right for each item, with that chance as `trust`."""
    parts, by_class = [], task.has_classes and not task.labels.is_set
    for _, own in suggestions.groupby("source"):
        checked = answered(training, own)
        right = task.metric.right(checked["predicted"].tolist(), checked) if len(checked) else np.zeros(0)
        # If the source gives confidences, its more confident half is rated apart from the rest.
        surer = own["confidence"] > own["confidence"].median()
        kinds = (own["value"] if by_class else "") + surer.astype("str")
        theirs = kinds.to_numpy()[places(checked["key"], own["key"])]
        tallies = {kind: (right[theirs == kind].sum(), (theirs == kind).sum()) for kind in kinds.unique()}
        parts.append(own.assign(trust=kinds.map(rates(tallies))))
    return pd.concat(parts).sort_values("trust", ascending=False, kind="stable").drop_duplicates("key")


def tested(task: Task, suggestions: pd.DataFrame, test: Examples, weights: Scores) -> dict[str, Scored]:
    """Return, for each source, the test items that it answers, with their `weight`."""
    test, found = test.assign(weight=weights), {}
    for name, own in suggestions.groupby("source"):
        items = answered(test, own)
        only_hits = task.metric.lists_only_hits(own["value"])
        found[str(name)] = (
            test.assign(predicted=items["predicted"]).fillna({"predicted": NO_CLASS}) if only_hits else items
        )
    return found


def scores_on(task: Task, predicted: "pd.Series[str]", items: Scored) -> dict[str, float]:
    """Score the `predicted` answers on items from `tested`. The result is empty if those allow no score."""
    if not task.metric.support(items):
        return {}
    return task.metric.scores(predicted[items.index].tolist(), items, items["weight"].to_numpy())
