"""The one way in for users' files."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import AlloopError
from alloop.ingest.delimited import read_delimited
from alloop.ingest.json_file import read_json, read_json_lines
from alloop.ingest.limits import MAX_NESTING, check_columns, too_deep
from alloop.ingest.plain_text import read_plain_text
from alloop.ingest.raw import read_bytes
from alloop.ingest.table import Table
from alloop.ingest.text_folder import read_text_folder


def read_table(path: Path, encoding: str, expected: Collection[str], required: Collection[str] = ()) -> Table:
    """Read a file by its ending, or a folder of texts.

    The `expected` column names tell the header from a title above it, and those of them that are `required`
    tell a workbook's sheet of items from its others.
    """
    if not path.exists():
        raise AlloopError(f"There is no file {path}. Check the path.")
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".parquet":
            return _read_parquet(path)
        case _ if path.is_dir():
            return read_text_folder(path, encoding)
        case ".csv" | ".tsv":
            return read_delimited(path, encoding, expected)
        case ".txt":
            return read_plain_text(path, encoding, expected)
        case ".json":
            return read_json(path, encoding)
        case ".jsonl" | ".ndjson":
            return read_json_lines(path, encoding)
        case ".xlsx" | ".xlsm":
            from alloop.ingest.workbook import read_workbook  # openpyxl is slow to import

            return read_workbook(path, expected, required or expected)
        case ".xls" | ".xlsb" | ".ods" | ".numbers":
            raise AlloopError(f"alloop cannot read {path}. Open it, and save it as .xlsx or .csv.")
        case ".zip" | ".tar" | ".tgz" | ".bz2" | ".xz" | ".zst" | ".7z":
            raise AlloopError(f"alloop cannot read {path}. Unpack it first.")
    raise AlloopError(
        f"alloop cannot read {path}. It goes by the ending: .csv, .tsv, .txt, .xlsx, .json, .jsonl or "
        ".parquet, with .gz after it if the file is packed."
    )


def _read_parquet(path: Path) -> Table:
    source = pa.BufferReader(read_bytes(path)) if path.suffix.lower() == ".gz" else path
    try:
        columns = pq.read_table(source).replace_schema_metadata()
    except (pa.ArrowException, OSError) as error:
        raise AlloopError(f"{path} is not a readable Parquet file ({error}). Write it again.") from None
    check_columns(path, columns.num_columns)
    for column in columns.schema:
        if _depth(column.type) > MAX_NESTING:
            raise too_deep(f"{path}: the column {column.name!r}")
    # pandas stores a shuffled frame's row numbers under this name.
    columns = columns.select([name for name in columns.column_names if name != "__index_level_0__"])
    return Table(path, columns, range(1, len(columns) + 1))


def _depth(kind: pa.DataType) -> int:
    return max((1 + _depth(kind.field(index).type) for index in range(kind.num_fields)), default=0)
