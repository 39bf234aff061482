"""Handles classes that were added after a model was trained, about which its answers say nothing."""

import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import Items
from alloop.store.log import UNKNOWN
from alloop.store.schema import State
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of
from alloop.wording import listing


def known_classes(state: State, task: Task, training: Items) -> list[str]:
    """Return the ids of the classes that any training label says something about, merged classes included."""
    unknown = [*map(unknown_of, training["value"])] if task.labels.is_set else []
    silent = set.intersection(*unknown) if unknown else set()
    return [each for each in [*state.classes, *state.class_history.merged] if each not in silent]


def late_questions(state: State) -> list[str]:
    """Return the names of a table's questions that were added after the model was trained."""
    known = state.model.questions if state.model else state.questions
    return [state.classes[each] for each in state.questions if each not in known]


def require_every_question(state: State) -> None:
    """Refuse a model that leaves some question open, since none of its texts could be right."""
    if names := late_questions(state):
        raise AlloopError(
            f"The model is older than the question {listing(names)}, and has no answers to it. Run `alloop "
            "retrain`."
        )


def unknown_to_routing(state: State) -> set[str]:
    """Return the ids, after merges, of the classes that the stored routing's model never knew."""
    merged, known = state.class_history.merged, state.routing_classes
    return {merged.get(each, each) for each in [*state.classes, *merged] if each not in known}


def saying_nothing_of(values: "pd.Series[str]", classes: set[str], task: Task) -> "pd.Series[str]":
    """Add these classes to each set's `?` suffix, so that the answers do not rule them out."""
    if not (classes and task.labels.is_set):
        return values
    suffix = UNKNOWN + " ".join(classes)
    return values.map({value: task.labels.merge(value + suffix, {}) for value in values.unique()})
