"""Counts the cells of a table of questions, for the results that otherwise count its texts."""

from collections import Counter
from collections.abc import Collection, Iterable

from alloop.results import CellCounts
from alloop.store.log import Entry, Event
from alloop.tasks.base import Task
from alloop.tasks.set_values import unknown_of


def cells_by_question(task: Task, values: Collection[str]) -> dict[str, CellCounts]:
    """Count each question's cells in these labels, by its id. A task without questions has none."""
    if not task.questions:
        return {}
    left_open, answered = Counter[str](), Counter[str]()
    for value in values:
        left_open.update(unknown_of(value))
        answered.update(set(task.labels.classes_of(value)))
    return {
        each: CellCounts(len(values), len(values) - left_open[each], answered[each], left_open[each])
        for each in task.questions
    }


def cell_counts(task: Task, values: Iterable[str]) -> CellCounts | None:
    """Count all the cells in these labels, or return None if the task has no questions."""
    if not task.questions:
        return None
    own = cells_by_question(task, labels := list(values)).values()
    filled, answerable = sum(each.filled for each in own), sum(each.answerable for each in own)
    return CellCounts(len(labels), filled, answerable, sum(each.open for each in own))


def cells_logged(task: Task, entries: Iterable[Entry]) -> CellCounts | None:
    """Count the cells that these entries of the log bring. A text with several answers counts once."""
    if not task.questions:
        return None
    values: dict[str, str] = {}
    for entry in entries:
        if entry.event == Event.LABEL and entry.value is not None:
            values[entry.key] = task.labels.completed(entry.value, values.get(entry.key, entry.value))
    return cell_counts(task, values.values())
