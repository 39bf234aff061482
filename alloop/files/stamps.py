"""Recognises the files that alloop wrote. Their stamp is a set of columns that such a file has anyway.

    A file with                       is                   and so
    `picked_by`                       an export            a label that its item has had before is not an edit
    `suggestion` or `second look`     a batch              its answers belong to the `round` that asked
    `second look`                     a review's batch     its answers replace the earlier ones
    `prediction` and its scores       predictions          the model's columns are never read as labels

A stamp holds no key and no name, so it can reveal neither an erased item nor an annotator.

The layouts for other programs have no `picked_by`, so they are recognised where they are read: CoNLL by its
headings, annotation programs' layouts by `layouts.as_export`, and bare tokens by comparison with the pool.
Each of these then calls `mark_as_export`, so that all later steps need only ask `is_export`.
"""

from collections.abc import Iterable
from itertools import takewhile

import pyarrow as pa

from alloop.files.table import Table
from alloop.wording import fold

PICKED_BY, SUGGESTION, SECOND_LOOK = "picked_by", "suggestion", "second look"
# The columns that say what an export's row is. Every layout keeps them, in one form or another.
MARKS = ("split", "labeled_by", "not_asked")
CONLL_HEADING = "-DOCSTART- alloop "  # followed by the `MARKS` of the sentences below it, as JSON
OFFSETS, UTF16 = "offsets", "utf-16"  # a field of the export for doccano and its value, which doccano keeps
_PREDICTIONS = ["id", "prediction", "confidence", "uncertainty"]
_WHOLE_HEADERS = [
    {PICKED_BY},
    {"id", "round", SUGGESTION},
    {"id", "round", SECOND_LOOK},
    {*_PREDICTIONS},
]


def is_export(table: Table) -> bool:
    return _has(table, PICKED_BY)


def is_batch(table: Table) -> bool:
    """Return whether the table is a batch.

    Neither an export nor a file of predictions is one, even if it has a user's column `suggestion`.
    """
    return (_has(table, SUGGESTION) or is_review(table)) and not is_export(table) and not model_columns(table)


def model_columns(table: Table) -> list[str]:
    """Return the columns that `predict` or `route` computed, or none if the table is not from one of those.

    The order tells them from a user's own columns of such names, which come after the text.
    """
    names: list[str] = table.columns.column_names
    start = names.index("id") if "id" in names else len(names)
    if names[start : (end := start + len(_PREDICTIONS))] != _PREDICTIONS:
        return []
    further = takewhile(
        lambda name: name in ("route", "score", "passage") or name.startswith("p_"), names[end:]
    )
    return [*_PREDICTIONS[1:], *further]


def is_whole_batch(table: Table) -> bool:
    """Return whether the table is a batch that still has its ids and rounds.

    Where a file may be the user's own, a column `suggestion` alone is too little to go by.
    """
    return is_batch(table) and _has(table, "id") and _has(table, "round")


def is_review(table: Table) -> bool:
    return _has(table, SECOND_LOOK)


def is_for_doccano(table: Table) -> bool:
    """Return whether alloop wrote these rows for doccano, in which case their offsets count UTF-16 units."""
    return table.has(OFFSETS) and UTF16 in table.values(OFFSETS)


def mark_as_export(table: Table) -> None:
    """Stamp a table that was recognised as alloop's export in some other way."""
    column = table.find(PICKED_BY) or PICKED_BY
    table.put(column, pa.nulls(len(table)))
    table.used.add(column)


def is_own_header(header: Iterable[str]) -> bool:
    """Return whether alloop wrote a file with this header.

    Only in such a file is an apostrophe before a formula an escape, and not a part of the text.
    """
    names = set(map(fold, header))
    return any(layout <= names for layout in _WHOLE_HEADERS)


def _has(table: Table, name: str) -> bool:
    return name in map(fold, table.columns.column_names)
