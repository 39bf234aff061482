"""Converts a table's values for the writers."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa


def rows_of(table: pa.Table) -> Iterator[dict[str, Any]]:
    """Yield each row as a dictionary, with None in place of NaN."""
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            yield {name: None if value != value else value for name, value in row.items()}


def as_json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """Replace NaN and infinity with None. JSON has neither, and strict readers refuse a file with them."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_finite(item) for item in value]
        case dict():
            return {name: _finite(item) for name, item in value.items()}
    return value
