"""A table's values as the writers need them."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa


def rows_of(table: pa.Table) -> Iterator[dict[str, Any]]:
    """Each row, with None for NaN."""
    for batch in table.to_batches(10_000):
        for row in batch.to_pylist():
            yield {name: None if value != value else value for name, value in row.items()}


def as_json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has neither NaN nor infinity, and strict readers refuse a file with them."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_finite(item) for item in value]
        case dict():
            return {name: _finite(item) for name, item in value.items()}
    return value
