"""The one way in for users' files."""

import codecs
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import AlloopError, UsageError
from alloop.ingest.delimited import read_delimited
from alloop.ingest.json_file import read_json
from alloop.ingest.records import read_json_lines
from alloop.ingest.table import Table


def read_table(path: Path, encoding: str, expected: Collection[str]) -> Table:
    """Read a file by its ending. The `expected` column names tell the header from a title above it."""
    if not path.exists():
        raise AlloopError(f"There is no file {path}. Check the path.")
    match path.suffix.lower():
        case ".parquet":
            return _read_parquet(path)
        case ".csv" | ".tsv":
            return read_delimited(path, read_text(path, encoding), expected)
        case ".json":
            return read_json(path, read_text(path, encoding))
        case ".jsonl" | ".ndjson":
            return read_json_lines(path, read_text(path, encoding))
    raise AlloopError(f"alloop cannot read {path}. Save it as .csv, .tsv, .json, .jsonl or .parquet.")


def read_text(path: Path, encoding: str) -> str:
    try:
        text = codecs.decode(path.read_bytes(), encoding)
    except LookupError:
        raise UsageError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise AlloopError(
            f"{path} is not in {encoding}. Name its encoding, as in `--encoding cp1252` or "
            "`--encoding utf-16`, or save it again as UTF-8."
        ) from None
    return text.removeprefix("\ufeff")


def _read_parquet(path: Path) -> Table:
    try:
        columns = pq.read_table(path).replace_schema_metadata()
    except (pa.ArrowException, OSError) as error:
        raise AlloopError(f"{path} is not a readable Parquet file ({error}). Write it again.") from None
    # pandas stores a shuffled frame's row numbers under this name.
    columns = columns.select([name for name in columns.column_names if name != "__index_level_0__"])
    return Table(path, columns, range(1, len(columns) + 1))
