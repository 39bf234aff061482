"""Classes that came after a model was trained. Its answers say nothing about them."""

import pandas as pd

from alloop.frames import Items
from alloop.store.log import UNKNOWN
from alloop.store.schema import State
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of


def known_classes(state: State, task: Task, training: Items) -> list[str]:
    """The ids that any training label says something about, with those that were merged away by then."""
    silent = set.intersection(*map(unknown_of, training["value"])) if task.labels.is_set else set()
    return [each for each in [*state.classes, *state.class_history.merged] if each not in silent]


def unknown_to_routing(state: State) -> set[str]:
    """The ids of the classes that the model of the stored routing never knew, as they are merged today."""
    merged, known = state.class_history.merged, state.routing_classes
    return {merged.get(each, each) for each in [*state.classes, *merged] if each not in known}


def saying_nothing_of(values: "pd.Series[str]", classes: set[str], task: Task) -> "pd.Series[str]":
    """Answers that are sets, marked so that they do not deny these classes."""
    if not (classes and task.labels.is_set):
        return values
    suffix = UNKNOWN + " ".join(classes)
    return values.map({value: task.labels.merge(value + suffix, {}) for value in values.unique()})
