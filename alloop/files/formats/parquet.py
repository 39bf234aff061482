"""Reads a Parquet file or a folder of its parts, with the class names that Hugging Face stores in it."""

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import AlloopError
from alloop.files.limits import MAX_NESTING, check_columns, too_deep
from alloop.files.raw import read_bytes
from alloop.files.table import Table


def read_parquet(path: Path) -> Table:
    source = pa.BufferReader(read_bytes(path)) if path.suffix.lower() == ".gz" else path
    try:
        columns = pq.read_table(source)
    except (pa.ArrowException, OSError) as error:
        raise AlloopError(f"{path} is not a readable Parquet file ({error}). Write it again.") from None
    check_columns(path, columns.num_columns)
    for column in columns.schema:
        if _depth(column.type) > MAX_NESTING:
            raise too_deep(f"{path}: the column {column.name!r}")
    # pandas stores a shuffled frame's row numbers under this name.
    columns = columns.select([name for name in columns.column_names if name != "__index_level_0__"])
    names, parts = class_names(columns.schema), pq.ParquetDataset(path).fragments if path.is_dir() else []
    if any(class_names(part.physical_schema) != names for part in parts):
        raise AlloopError(f"The parts of {path} number their classes differently. Name each part as a file.")
    return Table(path, columns.replace_schema_metadata(), range(1, len(columns) + 1), class_names=names)


def class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the class names that Hugging Face's `datasets` stored for each column of class numbers."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"].items()
        inner = {
            name: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for name, kind in features
        }
        named = {name: kind.get("names") for name, kind in inner.items()}
        return {name: [*map(str, names)] for name, names in named.items() if isinstance(names, list)}
    return {}


def _depth(kind: pa.DataType) -> int:
    return max((1 + _depth(kind.field(index).type) for index in range(kind.num_fields)), default=0)
