"""A user's file as rows of the pool: ids, keys, content and labels."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.ingest.read import read_table
from alloop.ingest.studio_export import StudioExport, unflatten
from alloop.ingest.table import Table
from alloop.loop.given import read_votes
from alloop.store.pool import Pool
from alloop.store.schema import LABELED_BY, MODEL
from alloop.tasks.base import Task
from alloop.wording import count, fold, listing


@dataclass(frozen=True)
class Source:
    table: Table
    rows: pd.DataFrame  # `id`, `has_id`, `labels_only`, `key` and the content, indexed by the table's rows
    blank: "pd.Series[bool]"


def open_source(path: Path, task: Task, encoding: str | None, pool: Pool | None = None) -> Source:
    """With a `pool`, a file of known ids and their labels needs no content."""
    data = task.settings.data
    named = [data.id_column or "id", data.label_column or task.answer_column, *task.source_columns()]
    table = read_table(path, encoding or data.encoding, named, task.source_columns())
    if not table.columns.column_names:
        raise AlloopError(f"{path} is empty. It needs a row for each item.")
    _recognise_own_layout(table, task)
    if not table.own_names and data.label_column != "":
        table = unflatten(table, table.optional(data.label_column, task.answer_column))
    if isinstance(table, StudioExport):
        # A name given at init must be there. Later, it may be the name that another file had.
        renamed = pool and len(data.text_column) == len(task.content_columns)
        if not data.text_column or (renamed and not all(map(table.find, data.text_column))):
            table.name_content(task.source_columns())
    id_column = table.optional(data.id_column, "id")
    ids = pd.Series(table.take(id_column) if id_column else [""] * len(table), dtype="str").str.strip()

    has_labels = not isinstance(table, StudioExport) and table.optional(data.label_column, task.answer_column)
    labels_only = bool(id_column and has_labels) and not any(map(table.find, task.source_columns()))
    content = _known_content(table, ids, pool, task) if pool and labels_only else task.read_content(table)
    keys = task.keys(content)
    # Without an id a row goes by its key, and its copies in the same file are numbered.
    has_id = ids != ""
    copy = keys[~has_id].groupby(keys).cumcount()
    ids[copy.index] = keys[copy.index] + ("-" + (copy + 1).astype("str")).where(copy > 0, "")
    if pool and isinstance(table, StudioExport):  # tasks made from the pool's items are no further copies
        known = keys[~has_id].map(pool.rows.drop_duplicates("key").set_index("key")["id"]).dropna()
        ids[known.index] = known
    blank = content.apply(lambda column: (column == "") | column.str.isspace()).any(axis=1)
    return Source(table, content.assign(id=ids, has_id=has_id, labels_only=labels_only, key=keys), blank)


def _recognise_own_layout(table: Table, task: Task) -> None:
    """An export, or a file of just ids and labels, has alloop's column names and not the settings'."""
    names = table.columns.column_names
    table.own_names = "picked_by" in names or set(map(fold, names)) == {"id", task.answer_column}
    if (table.own_names or table.headerless) and len(task.source_columns()) == len(task.content_columns):
        wanted = {
            own: name
            for own, name in zip(task.content_columns, task.source_columns(), strict=True)
            if name not in names
        }
        table.columns = table.columns.rename_columns([wanted.get(name, name) for name in names])


def _known_content(table: Table, ids: "pd.Series[str]", pool: Pool, task: Task) -> pd.DataFrame:
    positions = pd.Index(pool.rows["id"]).get_indexer(pd.Index(ids))
    if (positions < 0).any():
        unknown = int(positions.argmin())
        raise AlloopError(
            f"{table.where(unknown)}: the id {ids[unknown]!r} is not in the pool, and the file has no "
            f"column {listing(task.source_columns())} to make an item of it. Add that, or correct the id."
        )
    content: pd.DataFrame = pool.take(positions, task.content_columns).to_pandas()
    return content


def with_labels(source: Source, task: Task, notes: list[str]) -> pd.DataFrame:
    """The rows that are not blank, with their `value`, `own_group`, and the task's own group as `tie`.

    Those of a Label Studio export also have their `votes`, and the majority's as their `value`.
    """
    table, data = source.table, task.settings.data
    notes += table.notes
    if isinstance(table, StudioExport):
        rows = source.rows.join(read_votes(table, source.rows[~source.blank], task, notes))
    else:
        rows = source.rows.assign(value=pd.array(task.read_labels(table, source.rows, notes), dtype="str"))
        _note_unread_labels(table, task, notes)
        rows["value"] = rows["value"].mask(_labeled_by_model(table, notes))
    groups = ties = task.groups(source.rows) or [""] * len(table)
    if data.group_column and table.find(data.group_column):
        named = table.strings(table.require(data.group_column, ""))
        groups = [name.strip() or tie for name, tie in zip(named, ties, strict=True)]
    elif data.group_column and not source.rows["labels_only"].any():
        notes.append(f"{table.path} has no column {data.group_column!r}, so its rows belong to no group.")
    for column, names in [("own_group", groups), ("tie", ties)]:
        hashes = pd.Series([name and "g" + digest(name) for name in names], dtype="str")
        rows[column] = hashes.where(hashes != "", rows["key"])
    if source.blank.any():
        first = table.where(int(source.blank.argmax()))
        notes.append(f"Left out {count(int(source.blank.sum()), 'row')} with no text. The first is {first}.")
    return rows[~source.blank]


def _labeled_by_model(table: Table, notes: list[str]) -> "pd.Series[bool]":
    """A finished data set that comes back must not teach a model its own guesses, or test it on them."""
    column = table.find(LABELED_BY)
    marks = table.values(column) if column else [None] * len(table)
    by_model = pd.Series([isinstance(mark, str) and fold(mark) == MODEL for mark in marks], dtype=bool)
    if by_model.any():
        notes.append(
            f"Took {count(int(by_model.sum()), 'row')} of {table.path} as unlabeled, since a model "
            f"labelled them. To use such labels all the same, delete the column {column!r}."
        )
    return by_model


def _note_unread_labels(table: Table, task: Task, notes: list[str]) -> None:
    chosen = task.settings.data.label_column
    if chosen and not table.optional(chosen, task.answer_column) and table.find(task.answer_column):
        notes.append(
            f"No labels were read from {table.path}: they should be in {chosen!r}, not "
            f"{task.answer_column!r}. Rename that column and `alloop add` the file."
        )


def other_columns(source: Source, reserved: set[str]) -> pa.Table:
    """The user's remaining columns. One that has a name of alloop's gets `user_` before it."""
    others = source.table.others()
    names: list[str] = []
    for name in others.column_names:
        taken = reserved | set(names) | set(others.column_names) - {name}
        while name in taken:
            name = f"user_{name}"
        names.append(name)
    return others.rename_columns(names)
