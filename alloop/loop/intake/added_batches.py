"""Pulls a batch's file that is given to `add`, so that its answers count the same as with `pull`."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from alloop.annotation.files import FileChannel
from alloop.annotation.returned import round_number
from alloop.errors import AlloopError
from alloop.files.read import Input
from alloop.files.stamps import is_whole_batch
from alloop.files.table import Table
from alloop.frames import Log
from alloop.loop.cells import cells_logged
from alloop.loop.intake.user_files import UserFile
from alloop.loop.rounds.pull import new_entries, record
from alloop.loop.store import Store
from alloop.notes import collecting
from alloop.notes.intake import IntakeNote
from alloop.results import Added
from alloop.store.log import Entry, Event, append_entries, with_entries
from alloop.store.names import Source
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.classes import SKIP
from alloop.wording import fold

Batches = list[tuple[Path, list[Entry]]]  # Paths can repeat, since a workbook may hold several batches.


def take_batches(snapshot: Snapshot, task: Task, files: list[UserFile]) -> Batches:
    """Take the answers out of the files that are this project's batches, and return them.

    Only the answers in rows that someone added to a batch stay in its table.
    """
    batches = []
    for file in files:
        table = file.table
        if (added := _added_rows(snapshot, task, table)) is None:
            continue
        labels, own = task.labels, replace(table, own_names=True)
        typed = {column: labels.cells(table, column) for column in labels.columns_in(own)}
        # Unlike `pull`, `add` may introduce a class, which reading the labels does.
        if task.has_classes and not task.classes.closed:
            cells = pa.table(
                {column: each.mask(each.map(fold) == SKIP, "") for column, each in typed.items()}
            )
            labels.read(replace(own, columns=cells, used=set()), file.rows)
        numbers = [*compress(table.row_numbers, ~added)]
        sent = replace(table, columns=table.columns.filter(pa.array(~added)), row_numbers=numbers)
        batches.append((table.path, FileChannel(task, Input(table.path)).answers(sent, snapshot)))
        for column, each in typed.items():
            table.put(column, pa.array(each.where(added)))
    return batches


def _added_rows(snapshot: Snapshot, task: Task, table: Table) -> "pd.Series[bool] | None":
    """Mark the rows that someone added to a batch, or return None if the table is not one of the batches.

    A batch has a batch's columns, and at least one row that was sent in the round that the row names.
    """
    names = {fold(name): name for name in table.columns.column_names}
    if not is_whole_batch(table) or not task.labels.columns_in(replace(table, own_names=True)):
        return None
    ids, rounds = (table.texts(names[name]).str.strip() for name in ("id", "round"))
    sent = set(zip(snapshot.batches["id"], snapshot.batches["round"], strict=True))
    if sent.isdisjoint(zip(ids, map(round_number, rounds), strict=True)):
        return None
    if (changed := (new := ~ids.isin(snapshot.pool.rows["id"])) & (rounds != "")).any():
        raise AlloopError(
            f"{table.where(int(changed.argmax()))}: this batch's id {ids[changed].iloc[0]!r} was removed, "
            "or a spreadsheet changed it (007 to 7). Correct or delete the row. "
            "If it is a new item, leave its `round` empty."
        )
    return new


@collecting()  # The notes on these answers are told when they are pulled.
def log_after(snapshot: Snapshot, task: Task, batches: Batches) -> Log:
    """Return the log as it will be once the batches are pulled, for the other files to be compared with."""
    entries = [entry for _, collected in batches for entry in collected]
    return with_entries(snapshot.log, new_entries(snapshot, task, entries))


def review_corrections(entries: list[Entry], pulled: Log) -> list[Entry]:
    """Return the entries that correct a review among the batches' `pulled` entries.

    The newest decision wins, so these corrections have to be logged after the batches.
    """
    reviewed = set(pulled.loc[pulled["review"].eq(True), "key"])
    return [entry for entry in entries if entry.source == Source.CORRECTION and entry.key in reviewed]


def pull_batches(
    store: Store,
    batches: Batches,
    corrections: list[Entry],
    added: Added,
    logged: list[Entry],
    so_far: dict[str, str],
) -> Added:
    """Pull the batches and then log the `corrections`. Return `added` with the batches' labels counted in.

    `logged` has the entries that the other files have brought, and `so_far` the labels before those.
    """
    labels, entries = added.labels, list(logged)
    for path, collected in batches:
        new = new_entries(store.snapshot, store.task, collected)
        labels += sum(entry.event == Event.LABEL for entry in new)
        entries += new
        pulled = record(store, collected)
        IntakeNote.BATCH_PULLED.tell(path=path, skipped=pulled.skipped)
    if corrections:
        with store.change(labels=True) as change:
            append_entries(change, corrections)
    return replace(added, labels=labels, cells=cells_logged(store.task, entries + corrections, so_far))
