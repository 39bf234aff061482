"""Scores each source of suggestions against people's labels."""

import pandas as pd

from alloop.frames import Examples, Keyed, Scored, places
from alloop.store.log import NO_CLASS
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores


def answered(items: Keyed, own: pd.DataFrame) -> Scored:
    """Return the items that one source answers, with the source's answer as `predicted`."""
    rows = places(items["key"], own["key"])
    return items[rows >= 0].assign(predicted=own["value"].array.take(rows[rows >= 0]))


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
