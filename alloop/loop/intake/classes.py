"""Implements `classes add`, `rename` and `merge`. Classes have stable ids, so no label is rewritten."""

from collections import Counter
from collections.abc import Sequence

from alloop.errors import AlloopError, UsageError
from alloop.loop.cells import cells_by_question
from alloop.loop.rounds.pull import studio_channel, tidy
from alloop.loop.store import Store
from alloop.notes.upkeep import UpkeepNote
from alloop.results import ClassCounts
from alloop.settings import SETTINGS_FILE, settings_text
from alloop.store.names import ItemState
from alloop.tasks.base import Task
from alloop.tasks.classes import Classes
from alloop.wording import listing


def counts(store: Store) -> ClassCounts:
    """Count the labels that have each class."""
    values = store.snapshot.having(ItemState.LABELED)["value"]
    labels = Counter(each for value in values for each in set(store.task.labels.classes_of(value)))
    names = _table(store.task).names
    cells = {names[each]: own for each, own in cells_by_question(store.task, values.tolist()).items()}
    return ClassCounts({name: labels[class_id] for class_id, name in names.items()}, cells)


def add(store: Store, names: Sequence[str]) -> ClassCounts:
    table = _table(store.task)
    if store.task.questions:
        raise UsageError(
            "A question needs its wording. Add a line under `[questions]` in alloop.toml, such as "
            '`dose = "How much does the patient take?"`.'
        )
    before = len(table.names)
    for name in names:
        table.add(name)
    if len(table.names) == before:
        UpkeepNote.CLASSES_EXIST.tell()
    elif len(store.snapshot.having(ItemState.LABELED)):
        UpkeepNote.LABELS_BEFORE_CLASS.tell()
    if len(table.names) > before and (unclassed := len(store.snapshot.having(ItemState.NO_CLASS))):
        UpkeepNote.NO_CLASS_TO_REVIEW.tell(n=unclassed)
    return _commit(store)


def rename(store: Store, old: str, new: str) -> ClassCounts:
    table = _table(store.task)
    class_id = table.require(old, UsageError)
    old = table.names[class_id]
    store.task.check_name(new)
    table.rename(class_id, new)
    if old != table.names[class_id]:
        store.mark(f"renamed {old!r} to {table.names[class_id]!r}")
    return _commit(store)


def merge(store: Store, names: Sequence[str], into: str) -> ClassCounts:
    """Merge the named classes. `into` is either an existing class or a new name for the merged class."""
    table = _table(store.task)
    if store.task.questions:
        raise UsageError("Questions cannot be merged, since each answer was given to one of them.")
    known = table.find(into)
    ids = list(dict.fromkeys([*filter(None, [known]), *(table.require(name, UsageError) for name in names)]))
    if len(ids) < 2:
        if known and any(table.find(name) == known and name != table.names[known] for name in names):
            UpkeepNote.ALREADY_MERGED.tell()
            return _commit(store)
        raise UsageError("Merging takes two different classes, as in `alloop classes merge refund return`.")
    if len(ids) == len(table.names) and not store.task.labels.is_set:
        raise UsageError("That would leave one class, and nothing to choose between. Add another first.")
    joined = listing((table.names[class_id] for class_id in (ids[1:] if known else ids)), 3)
    for class_id in ids[1:]:
        table.merge(class_id, ids[0])
    if not known:
        table.rename(ids[0], into)
    store.mark(f"merged {joined} into {table.names[ids[0]]!r}")
    return _commit(store)


def _table(task: Task) -> Classes:
    if not task.has_classes:
        raise UsageError(f"The task {task.settings.task!r} has no classes.")
    return task.classes


def _commit(store: Store) -> ClassCounts:
    with store.change(labels=True, declared=True) as change:
        if changes := store.task.class_settings():
            text = settings_text(change.root, changes)
            change.stage(SETTINGS_FILE).write_text(text, encoding="utf-8")
    if store.state.studio_rounds:
        try:
            tidy(store, studio_channel(store))
        except AlloopError as error:
            UpkeepNote.FORM_NOT_UPDATED.tell(error=error)
    return counts(store)
