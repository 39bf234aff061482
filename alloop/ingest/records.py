"""JSON Lines, and any other list of objects."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.ingest.table import Table, as_text

_SURROGATE = re.compile("[\ud800-\udfff]")


def read_json_lines(path: Path, text: str) -> Table:
    lines = {number: line for number, line in enumerate(re.split("\r\n?|\n", text), 1) if line.strip()}
    records = [parse_json(line, f"{path}, line {number}") for number, line in lines.items()]
    return table_of_records(path, records, list(lines), "line")


def parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long a value"
        raise AlloopError(
            f"{where} is not valid JSON ({reason}). Each line should hold one whole object."
        ) from None


def table_of_records(path: Path, records: Sequence[Any], numbers: Sequence[int], row_word: str) -> Table:
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise AlloopError(f'{path}, {row_word} {number} should be an object, such as {{"text": "..."}}.')
    names = dict.fromkeys(name for record in records for name in record)
    columns = {_storable(name): _column([record.get(name) for record in records]) for name in names}
    return Table(path, pa.table(columns), numbers, row_word)


def _column(values: list[Any]) -> pa.Array:
    values = [_storable(value) for value in values]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        # Values of mixed types have no common column type but text.
        return pa.array([None if value is None else _flat(value) for value in values], pa.large_string())


def _flat(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)


def _storable(value: Any) -> Any:
    """Parquet holds neither an empty object nor half a surrogate pair, which also breaks Label Studio."""
    match value:
        case str():
            return _SURROGATE.sub("\ufffd", value)
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {_storable(name): _storable(item) for name, item in value.items()} or None
    return value
