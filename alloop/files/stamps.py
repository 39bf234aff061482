"""How alloop knows a file that it wrote: by columns that such a file has anyway, which are its stamp.

    A file with                       Is                   And so
    `picked_by`                       an export            a label that its item has had before is no edit
    `suggestion` or `second look`     a batch              its answers belong to the `round` that asked
    `second look`                     a review's batch     its answers are decisions
    `prediction` and its scores       predictions          (only the apostrophes before formulas matter)

A stamp holds no key and no name, so it can give away neither an erased item nor an annotator. The layouts
for other programs have no `picked_by`. Whatever recognises one of those calls `mark_as_export`, so that all
later steps ask only `is_export`.
"""

from collections.abc import Iterable

import pyarrow as pa

from alloop.files.table import Table
from alloop.wording import fold

PICKED_BY, SUGGESTION, SECOND_LOOK = "picked_by", "suggestion", "second look"
_WHOLE_HEADERS = [
    {PICKED_BY},
    {"id", "round", SUGGESTION},
    {"id", "round", SECOND_LOOK},
    {"id", "prediction", "confidence", "uncertainty"},
]


def is_export(table: Table) -> bool:
    return _has(table, PICKED_BY)


def is_batch(table: Table) -> bool:
    """An export may have a column of the user's that is called `suggestion`, and is still no batch."""
    return (_has(table, SUGGESTION) or is_review(table)) and not is_export(table)


def is_review(table: Table) -> bool:
    return _has(table, SECOND_LOOK)


def mark_as_export(table: Table) -> None:
    column = table.find(PICKED_BY) or PICKED_BY
    table.put(column, pa.nulls(len(table)))
    table.used.add(column)


def is_own_header(header: Iterable[str]) -> bool:
    """Only in a file that alloop wrote is an apostrophe before a formula no part of the text."""
    names = set(map(fold, header))
    return any(layout <= names for layout in _WHOLE_HEADERS)


def _has(table: Table, name: str) -> bool:
    return name in map(fold, table.columns.column_names)
