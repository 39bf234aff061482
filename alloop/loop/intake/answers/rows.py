"""Prepares the labels in a file's rows for the rule, by finding who gave each and which value it means."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.stamps import is_export
from alloop.files.table import Table
from alloop.frames import FileRows, Log, among
from alloop.loop.intake.answers.authored import signed_answers
from alloop.loop.intake.answers.members import member_columns
from alloop.loop.intake.answers.rule import Answer
from alloop.loop.intake.answers.unsigned import unsigned_answers
from alloop.notes.files import FileNote
from alloop.store.log import former_labels, resolve
from alloop.tasks.base import Task
from alloop.tasks.classes import SKIP
from alloop.tasks.labels import Labels
from alloop.wording import fold


def blank_skips(table: Table, task: Task) -> None:
    """Blank the label cells that say `(skip)`, which is never a label."""
    skipped = answered = pd.Series(False, range(len(table)))
    for column in task.labels.columns_in(table):
        if not pa.types.is_nested(table.columns[column].type):
            cells = table.texts(column)
            if (here := cells.str.strip().str.lower() == SKIP).any():
                table.put(column, pa.array(cells.mask(here)))
            skipped, answered = skipped | here, answered | (~here & (cells.str.strip() != ""))
    FileNote.SKIPPED_ROWS.tell_if_any((skipped & ~answered).sum(), path=table.path)


def provenance(table: Table, labels: Labels) -> dict[str, Any]:
    """Return the columns that say where each row's label came from.

    These are `exported`, `annotator`, and `rules_out`, which says that the row can deny a class explicitly.
    An export may have each answer in two forms. `retyped` then holds the plain form, which `value` was not
    read from.
    """
    exported, column = is_export(table), table.find("annotator")
    names = pd.Series(index=range(len(table)), dtype="str")
    # In an export, `annotator` is just one of the user's columns, and may not name the label's author.
    if column and not (exported or column in table.used or pa.types.is_nested(table.columns[column].type)):
        names = table.texts(column).str.strip()
        names = names.mask(names.str.isdigit(), "user " + names).mask(names == "")  # as in Label Studio
    found = {"exported": exported, "annotator": names, "rules_out": labels.rule_out(table)}
    if exported and labels.whole_column:
        plain, whole = table.find(labels.column), table.find(labels.whole_column)
        if plain and {plain, whole} <= table.used:
            found["retyped"] = table.texts(plain)
    return found | member_columns(table, labels)


def row_answers(task: Task, rows: FileRows, log: Log) -> Iterator[Answer]:
    """Yield an answer for each row that has a label.

    `rows` are indexed by `file` and row. Besides `id`, `key`, `value`, the content and their `provenance`,
    they say whether the user named an id that the project had (`named`), and whether the file holds no
    content (`labels_only`).
    """
    rows = rows[rows["value"].notna()].reset_index("file").reset_index(drop=True)
    if rows.empty:
        return
    log = log[among(log["key"], rows["key"])]
    if task.labels.is_set and task.labels.quotes_text:
        rows = _as_stored(task, rows, log)
    if "retyped" in rows:
        rows = _with_retyped(task, rows, log)
    if (signed := rows["annotator"].notna()).any():
        yield from signed_answers(task, rows[signed], log)
    if not signed.all():
        yield from unsigned_answers(task, rows[~signed], log)


def _as_stored(task: Task, rows: FileRows, log: Log) -> FileRows:
    """Write each value as the log would have it, so that a repeat matches."""
    earlier: dict[str, list[str]] = defaultdict(list)
    standing = resolve(log, task.labels.vote).reset_index()
    for key, value in pd.concat([standing, log[::-1]])[["key", "value"]].dropna().to_numpy():
        earlier[key].append(value)
    cells = zip(*(rows[name].tolist() for name in ("value", "text", "key")), strict=True)
    values = [task.labels.as_stored(value, text, earlier.get(key, ())) for value, text, key in cells]
    return rows.assign(value=pd.array(values, dtype="str"))


def _with_retyped(task: Task, rows: FileRows, log: Log) -> FileRows:
    """Resolve an export's rows whose two forms of an answer differ. The form that alloop never wrote wins."""
    typed = rows["retyped"].fillna("").map(fold)
    unlike = rows[(typed != "") & (typed != task.labels.display_all(rows["value"], rows).map(fold))]
    if not (history := log["key"].isin(unlike["key"])).any():
        return rows
    former: dict[str, list[str]] = defaultdict(list)
    for key, value in sorted(former_labels(log[history], task.labels.vote)):
        former[key].append(value)
    values = rows["value"].copy()
    for index, row in zip(unlike.index, unlike.to_dict("records"), strict=True):
        if row["value"] in former[row["key"]]:
            written = {fold(task.labels.display(value, row)): value for value in former[row["key"]]}
            try:
                values[index] = (
                    written[typed[index]]
                    if typed[index] in written
                    else task.labels.parse(row["retyped"], row)
                )
            except InvalidAnswerError as error:
                raise AlloopError(f"The id {row['id']!r}: {error} Nothing was added.") from None
    return rows.assign(value=values)
