"""Counts the cells of a table of questions, for the results that otherwise count its texts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from alloop.frames import Log
from alloop.notes.intake import IntakeNote
from alloop.results import CellCounts
from alloop.store.log import Entry, Event, resolve
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.tasks.set_values import forgetting, only_classes, unknown_of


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


def cells_logged(
    task: Task, entries: Iterable[Entry], so_far: Mapping[str, str] | None = None
) -> CellCounts | None:
    """Count the cells that these entries of the log bring. A text with several answers counts once.

    A correction does not bring the cells that it only repeats from the text's label `so_far`.
    """
    if not task.questions:
        return None
    values: dict[str, str] = {}
    for entry in entries:
        if entry.event == Event.LABEL and entry.value is not None:
            value = entry.value
            if entry.source == Source.CORRECTION and so_far and entry.key in so_far:
                replaced, filled = _changes(task, value, so_far[entry.key])
                value = forgetting(value, {*task.questions} - replaced - filled)
            values[entry.key] = task.labels.completed(value, values.get(entry.key, value))
    return cell_counts(task, values.values())


def labels_so_far(task: Task, log: Log) -> dict[str, str]:
    """Return a table's labels by key, with any tied cells left open. A task without questions gets none."""
    if not task.questions or log.empty:
        return {}
    labels = resolve(log, lambda ballot: (task.labels.settled(ballot), False))["value"].dropna()
    return dict(zip(labels.index, labels, strict=True))


def tell_corrected_cells(task: Task, entries: Iterable[Entry], so_far: Mapping[str, str]) -> None:
    """Note how many cells these entries' corrections replace, and how many they only fill in."""
    corrections = {e.key: e for e in entries if e.source == Source.CORRECTION and e.key in so_far}
    changes = {e.id: _changes(task, e.value or "", so_far[key]) for key, e in corrections.items()}
    filled = sum(len(each) for _, each in changes.values())
    if ids := [name for name, (replaced, _) in changes.items() if replaced]:
        IntakeNote.CELLS_REPLACED.tell(n=sum(len(changes[name][0]) for name in ids), ids=ids, filled=filled)
    else:
        IntakeNote.CELLS_FILLED.tell_if_any(filled)


def _changes(task: Task, value: str, label: str) -> tuple[set[str], set[str]]:
    """Return the questions whose answer in the `label` a value replaces, and those that it fills in."""
    given, were_open = {*task.questions} - unknown_of(value), unknown_of(label)
    replaced = {q for q in given - were_open if only_classes(value, [q]) != only_classes(label, [q])}
    return replaced, given & were_open
