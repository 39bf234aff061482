"""Scores each source of suggestions against people's labels."""

import numpy as np
import pandas as pd

from alloop.frames import Examples, Scored, places
from alloop.store.log import NO_CLASS
from alloop.store.names import PickedBy
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.tasks.set_values import forgetting, unknown_of

OWN_CHOICE = (PickedBy.IMPORT, PickedBy.SEARCH)  # The user chose these items to label.
DRAWN = (PickedBy.RANDOM, PickedBy.CONTROL, PickedBy.COLD_START)  # No answer had a say in choosing these.
FEWEST_COMPARED, UNUSUAL_Z = 15, 2.8  # Two shares that differ by chance are beyond this once in 200 times.


def answered(task: Task, items: Examples, own: pd.DataFrame) -> Scored:
    """Return the items that one source answers, with the source's answer as `predicted`.

    A set's label is cut down to the classes that the source speaks of, so that its silence is no mistake.
    """
    rows = places(items["key"], own["key"])
    found = items[rows >= 0].assign(predicted=own["value"].array.take(rows[rows >= 0]))
    if not task.labels.is_set:
        return found
    values = pd.array([*map(forgetting, found["value"], map(unknown_of, found["predicted"]))], "str")
    has_any = np.array([not task.classes.names.keys() <= unknown_of(value) for value in values], bool)
    return found.assign(value=values)[has_any]


def tested(task: Task, suggestions: pd.DataFrame, test: Examples, weights: Scores) -> dict[str, Scored]:
    """Return, for each source, the test items that it answers, with their `weight`."""
    test, found = test.assign(weight=weights), {}
    for name, own in suggestions.groupby("source"):
        items = answered(task, test, own)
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


def f1_by_question(task: Task, predicted: "pd.Series[str]", items: Scored) -> dict[str, tuple[int, float]]:
    """Work like `scores_on` for a table. Return the cells and the F1 of each question that has any cells."""
    if not (cells := task.metric.by_cell(predicted[items.index].tolist(), items)):
        return {}
    weights_NQ = cells.asked_NQ * items["weight"].to_numpy()[:, None]
    return {
        question: (int(np.count_nonzero(weights_N)), float(np.average(f1_N, weights=weights_N)))
        for question, f1_N, weights_N in zip(task.questions, cells.f1_NQ.T, weights_NQ.T, strict=True)
        if weights_N.any()
    }


def misjudged_by_own_labels(task: Task, suggestions: pd.DataFrame, labeled: Examples) -> list[str]:
    """Name the sources that score clearly differently on the user's own choice of items than on alloop's.

    That happens if the user's labels are a source's mistakes, corrected, or its answers, accepted.
    """
    parts, found = [labeled[labeled["picked_by"].isin(origins)] for origins in (OWN_CHOICE, DRAWN)], []
    for name, own in suggestions.groupby("source") if min(map(len, parts)) else []:
        both = [answered(task, part, own) for part in parts]
        if min(map(len, both)) >= FEWEST_COMPARED:
            chosen, drawn = (task.metric.matches(part["predicted"].tolist(), part) for part in both)
            variance = np.concatenate([chosen, drawn]).var() * (1 / len(chosen) + 1 / len(drawn))
            found += [str(name)] * bool(abs(chosen.mean() - drawn.mean()) > UNUSUAL_Z * variance**0.5)
    return found
