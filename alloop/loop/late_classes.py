"""Classes that came after a model was trained. Its answers say nothing about them."""

import pandas as pd

from alloop.frames import Items
from alloop.store.log import UNKNOWN
from alloop.store.schema import State
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of


def known_classes(state: State, task: Task, training: Items) -> list[str]:
    """The ids that any training label says something about, with those that were merged away by then."""
    silent = set.intersection(*map(unknown_of, training["value"])) if task.labels.is_set else set()
    return [each for each in [*state.classes, *state.class_history.merged] if each not in silent]


def unknown_to_routing(snapshot: Snapshot, task: Task) -> set[str]:
    """The ids of the classes that the model of the stored routing never knew, as they are merged today."""
    state = snapshot.state
    merged, known = state.class_history.merged, state.routing_classes
    if known is None:
        # Format 1 did not always record them. Of the late classes, it surely knew those that it gave.
        given = {
            each for value in snapshot.routing["value"].unique() for each in task.labels.classes_of(value)
        }
        return {merged.get(each, each) for mark in state.marks for each in mark.added} - given
    return {merged.get(each, each) for each in [*state.classes, *merged] if each not in known}


def saying_nothing_of(values: "pd.Series[str]", classes: set[str], task: Task) -> "pd.Series[str]":
    """Answers that are sets, marked so that they do not deny these classes."""
    if not (classes and task.labels.is_set):
        return values
    suffix = UNKNOWN + " ".join(classes)
    return values.map({value: task.labels.merge(value + suffix, {}) for value in values.unique()})
