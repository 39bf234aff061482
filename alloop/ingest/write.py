"""The one way out: a table as CSV, TSV, JSON Lines or Parquet."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.atomic import replacing
from alloop.errors import AlloopError, UsageError
from alloop.ingest.formulas import protect

FORMATS = (".csv", ".tsv", ".jsonl", ".parquet")


def check_writable(path: Path, formats: Sequence[str] = FORMATS) -> None:
    """Fail before the work is done, rather than after."""
    if path.suffix.lower() not in formats:
        raise UsageError(f"alloop cannot write {path}. End its name with {', '.join(formats)}.")
    if path.is_dir():
        raise AlloopError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise AlloopError(f"There is no folder {path.parent}. Create it, or write somewhere else.")


def write_table(table: pa.Table, path: Path) -> None:
    check_writable(path)
    suffix = path.suffix.lower()
    rows = (row for batch in table.to_batches(10_000) for row in batch.to_pylist())
    with replacing(path) as partial:
        if suffix == ".parquet":
            pq.write_table(table, partial)
        elif suffix == ".jsonl":
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(_json({k: None if v != v else v for k, v in r.items()}) + "\n" for r in rows)
        else:
            # Excel takes a file without a byte-order mark for the system's legacy encoding.
            with partial.open("w", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
                writer.writerow(map(protect, table.column_names))
                writer.writerows(map(_cell, row.values()) for row in rows)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _json(value)
    return protect(value) if isinstance(value, str) else value
