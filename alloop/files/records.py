"""Turns a list of JSON objects into a table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.limits import MAX_COLUMNS, MAX_NESTING, check_columns, too_deep
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

FEW_KEYS = 100
LEAST_FILLED = 0.1  # the share of cells that must have a value, where objects have more than `FEW_KEYS` keys

_SURROGATE = re.compile("[\ud800-\udfff]")


def table_of_records(path: Path, numbered: Iterable[tuple[int, Any]], row_word: str) -> Table:
    """Build a table from pairs of a row number and an object. Messages call each row a `row_word`."""
    cells: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for number, record in numbered:
        where = f"{path}, {row_word} {number}"
        if not isinstance(record, dict):
            raise AlloopError(f'{where} should be an object, such as {{"text": "..."}}.')
        row = storable(record, where) or {}
        for name, value in row.items():
            if (column := cells.get(name)) is None:
                check_columns(path, len(cells) + 1)
                column = cells[name] = []
            if len(column) < len(numbers):
                column += [None] * (len(numbers) - len(column))
            column.append(value)
        numbers.append(number)
    columns = {}
    for name in list(cells):
        values = cells.pop(name)
        values += [None] * (len(numbers) - len(values))
        if _has_too_many_keys(values):
            FileNote.FIELD_AS_TEXT.tell(name=name, path=path)
            columns[name] = _as_text(values)
        else:
            columns[name] = column_of(values)
    return Table(path, pa.table(columns), numbers, row_word)


def _has_too_many_keys(values: list[Any]) -> bool:
    """Return whether a column's objects have so many different keys that it should be stored as text.

    Arrow gives each object a cell for every key that any object has. A column of word counts, for example,
    would take a lot of memory for cells that are nearly all empty.
    """
    keys, levels = 0, [values]
    while levels:
        level = levels.pop()
        if not {list, dict} & set(map(type, level)):
            continue
        by_key: dict[str, list[Any]] = defaultdict(list)
        for value in level:
            if isinstance(value, dict):
                for key, inner in value.items():
                    by_key[key].append(inner)
        keys += len(by_key)
        filled = sum(map(len, by_key.values()))
        if keys > MAX_COLUMNS or (
            len(by_key) > FEW_KEYS and filled < LEAST_FILLED * len(level) * len(by_key)
        ):
            return True
        levels += [[item for value in level if isinstance(value, list) for item in value], *by_key.values()]
    return False


def column_of(values: list[Any]) -> pa.Array:
    """Build an Arrow column from Python values. Values of mixed types become text."""
    # Arrow would silently turn `true` into 1 in a column that also has floats.
    if not {bool, float} <= set(map(type, values)):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return _as_text(values)


def _as_text(values: list[Any]) -> pa.Array:
    flat = (json.dumps(v, ensure_ascii=False) if isinstance(v, list | dict) else v for v in values)
    return pa.array([None if value is None else as_text(value) for value in flat], pa.large_string())


def storable(value: Any, where: str, depth: int = 0) -> Any:
    """Replace what Parquet cannot store: an empty object with None, and a lone surrogate with U+FFFD.

    Sets and tuples become lists. `where` names the value in the error for too deep a nesting.
    """
    match value:
        case str():
            return _SURROGATE.sub("\ufffd", value)
        case list() | dict() if depth > MAX_NESTING:
            raise too_deep(where)
        case set():
            return storable(sorted(value, key=str), where, depth)
        case list() | tuple():
            return [storable(item, where, depth + 1) for item in value]
        case dict():
            return {storable(k, where): storable(v, where, depth + 1) for k, v in value.items()} or None
    return value
