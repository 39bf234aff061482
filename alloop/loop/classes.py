"""`classes add`, `rename` and `merge`. Classes have stable ids, so no stored label is rewritten."""

from collections.abc import Sequence

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.loop.pull import studio_channel, tidy
from alloop.loop.workspace import Workspace
from alloop.results import ClassCounts
from alloop.settings import SETTINGS_FILE, settings_text
from alloop.store.snapshot import ItemState
from alloop.tasks.classes import Classes
from alloop.wording import listing


def counts(workspace: Workspace, notes: list[str] | None = None) -> ClassCounts:
    labels = workspace.snapshot.having(ItemState.LABELED)["value"].value_counts()
    names = _table(workspace).names
    return ClassCounts(
        {name: int(labels.get(class_id, 0)) for class_id, name in names.items()}, notes=notes or []
    )


def add(workspace: Workspace, names: Sequence[str]) -> ClassCounts:
    table = _table(workspace)
    before = len(table.names)
    for name in names:
        table.add(name)
    notes = []
    if len(table.names) == before:
        notes.append("Nothing changed: the project has those classes already.")
    elif len(workspace.snapshot.having(ItemState.LABELED)):
        notes.append(
            "Earlier labels could not use a new class. `alloop review` offers those that it may affect."
        )
    return _commit(workspace, notes)


def rename(workspace: Workspace, old: str, new: str) -> ClassCounts:
    table = _table(workspace)
    class_id = _require(table, old)
    old = table.names[class_id]
    table.rename(class_id, new)
    if old != table.names[class_id]:
        workspace.mark(f"renamed {old!r} to {table.names[class_id]!r}")
    return _commit(workspace, [])


def merge(workspace: Workspace, names: Sequence[str], into: str) -> ClassCounts:
    """`into` may be a class, or a new name for the joined one."""
    table = _table(workspace)
    known = table.find(into)
    ids = list(dict.fromkeys([*filter(None, [known]), *(_require(table, name) for name in names)]))
    if len(ids) < 2:
        if known and any(table.find(name) == known and name != table.names[known] for name in names):
            return _commit(workspace, ["Those are one class already."])
        raise UsageError("Merging takes two different classes, as in `alloop classes merge refund return`.")
    if len(ids) == len(table.names):
        raise UsageError("That would leave one class, and nothing to choose between. Add another first.")
    joined = listing((table.names[class_id] for class_id in (ids[1:] if known else ids)), 3)
    for class_id in ids[1:]:
        table.merge(class_id, ids[0])
    if not known:
        table.rename(ids[0], into)
    workspace.mark(f"merged {joined} into {table.names[ids[0]]!r}")
    return _commit(workspace, [])


def _table(workspace: Workspace) -> Classes:
    if workspace.task.class_table is None:
        raise UsageError(f"The task {workspace.state.task!r} has no classes.")
    return workspace.task.class_table


def _require(table: Classes, name: str) -> str:
    try:
        return table.require(name)
    except InvalidAnswerError as error:
        raise UsageError(str(error)) from None


def _commit(workspace: Workspace, notes: list[str]) -> ClassCounts:
    with workspace.change(labels=True) as change:
        if workspace.settings.labels:
            text = settings_text(change.root, {"labels": list(workspace.state.classes.values())})
            change.stage(SETTINGS_FILE).write_text(text, encoding="utf-8")
    if workspace.state.studio_rounds:
        try:
            tidy(workspace, studio_channel(workspace))
        except AlloopError as error:
            notes.append(f"The form in Label Studio will follow at the next `pull` or `acquire`. {error}")
    return counts(workspace, notes)
