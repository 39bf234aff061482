"""Reads a source's answers from a table that has a column for each question. See docs/suggestions.md."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.table import Table
from alloop.files.values import as_json
from alloop.frames import FileRows
from alloop.loop.intake.table_replies import Headings, Parts, TableReply
from alloop.notes.suggesting import SuggestNote
from alloop.tasks.base import Task
from alloop.tasks.classes import SKIP
from alloop.tasks.part import Item
from alloop.tasks.set_values import forgetting, joined, parts_of, unknown_of
from alloop.wording import listing


def predicted_cells(task: Task, table: Table, written: list[str]) -> list[str]:
    """Return the columns for each question that follow the `written` ones, in a file of predictions."""
    names: list[str] = table.columns.column_names

    def is_own(name: str) -> bool:
        return bool(task.classes.find(name) or task.classes.find(name.removesuffix("_confidence")))

    return [*takewhile(is_own, names[names.index(written[-1]) + 1 :])] if task.questions else []


def question_columns(task: Task, table: Table) -> list[str]:
    """Return the file's columns that are named after a question, whatever the setting `label_column` says."""
    table = replace(table, own_names=True)
    return task.labels.columns_in(table) if task.questions and task.labels.rule_out(table) else []


def read_cells(task: Task, table: Table, rows: FileRows) -> "tuple[pd.Series[str], list[str]]":
    """Return the value of each row that is blank or has a readable cell, and the questions with no column."""
    labels, columns = task.labels, question_columns(task, table)
    table.used.update(columns)
    own = table.columns.select(columns).append_column("text", pa.array(rows["text"], pa.large_string()))
    table, headings = replace(table, columns=own, own_names=True), Headings(labels)
    found, unread = dict[int, str | None](), Counter[str]()
    for row, (typed, item) in enumerate(
        zip(labels.typed_rows(table, ""), rows.to_dict("records"), strict=True)
    ):
        said = json.loads(typed) if typed not in ("", SKIP) else {}
        said, cells = {name: cell for name, cell in said.items() if cell.strip() not in ("", SKIP)}, {}
        reply = TableReply(labels, item, headings)
        for name, cell in said.items():
            if (parts := _spans(task, reply, name, cell, item)) is None:
                unread[cell[:40]] += 1
            else:
                cells[task.classes.require(name)] = parts
        if cells or not said:
            found[row] = reply.joined(cells)
    examples = [cell for cell, _ in unread.most_common(3)]
    if unread and not any(value is not None for value in found.values()):
        raise AlloopError(
            f"{table.path} has no suggestion that can be read. An answer is words from the row's text, or "
            f"`{labels.typed_nothing}`, and its cells have others, such as {listing(examples)}."
        )
    SuggestNote.FILE_CELLS_UNREAD.tell_if_any(unread.total(), path=table.path, examples=examples)
    return pd.Series(found, pd.Index(found, dtype="int64"), dtype="str"), labels.without_column(table)


def _spans(task: Task, reply: TableReply, name: str, cell: str, item: Item) -> Parts | None:
    """Read a cell as a person's would be read, or else as a part of a language model's reply."""
    with suppress(AlloopError):
        return parts_of(task.labels.parse(as_json({name: cell}), item))
    return reply.cell(task.classes.require(name), filter(str.strip, cell.splitlines()))


def with_earlier_cells(task: Task, value: str | None, earlier: str, unasked: set[str]) -> str | None:
    """Keep a source's `earlier` answers to the questions that its file has no column for."""
    every = task.questions.keys()
    value = task.labels.completed(
        joined([], every) if value is None else value, forgetting(earlier, every - unasked)
    )
    return None if unknown_of(value) >= every else value
