"""A list of JSON objects as a table."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.ingest.limits import MAX_NESTING, check_columns, too_deep
from alloop.ingest.table import Table, as_text

_SURROGATE = re.compile("[\ud800-\udfff]")


def table_of_records(path: Path, numbered: Iterable[tuple[int, Any]], row_word: str) -> Table:
    cells: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for number, record in numbered:
        where = f"{path}, {row_word} {number}"
        if not isinstance(record, dict):
            raise AlloopError(f'{where} should be an object, such as {{"text": "..."}}.')
        row = storable(record, where) or {}
        if not row.keys() <= cells.keys():
            check_columns(path, len(cells.keys() | row.keys()))
            cells |= {name: [None] * len(numbers) for name in row if name not in cells}
        for name, column in cells.items():
            column.append(row.get(name))
        numbers.append(number)
    return Table(path, pa.table({name: _column(cells.pop(name)) for name in list(cells)}), numbers, row_word)


def _column(values: list[Any]) -> pa.Array:
    # Values of mixed types have no common column type but text. Arrow would make `true` beside 0.5 a 1.
    if not {bool, float} <= set(map(type, values)):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([None if value is None else _flat(value) for value in values], pa.large_string())


def _flat(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)


def storable(value: Any, where: str, depth: int = 0) -> Any:
    """Parquet holds neither an empty object nor half a surrogate pair, which also breaks Label Studio."""
    match value:
        case str():
            return _SURROGATE.sub("\ufffd", value)
        case list() | dict() if depth > MAX_NESTING:
            raise too_deep(where)
        case list():
            return [storable(item, where, depth + 1) for item in value]
        case dict():
            return {storable(k, where): storable(v, where, depth + 1) for k, v in value.items()} or None
    return value
