"""Reads and writes the store's Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import AlloopError

ROW_GROUP = 32_768
SMALL_FILE = 2**18  # bytes
FEW_ROWS = 4096  # Up to this many rows, handing a table's columns to threads takes longer than it saves.


class Pinned:
    """A file's present content, which stays readable even if the file is later replaced or deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.source: pa.NativeFile | None = None
        with suppress(OSError):  # `opening` reports the failure, if the file is ever read.
            # Small files are read at once, since a long campaign has more than a process may keep open.
            small = path.stat().st_size <= SMALL_FILE
            self.source = pa.BufferReader(path.read_bytes()) if small else pa.OSFile(str(path))

    def copy_to(self, folder: Path) -> None:
        if self.source is not None:
            self.source.download(str(folder / self.path.name))


Stored = Path | Pinned


def path_of(file: Stored) -> Path:
    return file.path if isinstance(file, Pinned) else file


@contextmanager
def opening(stored: Stored) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file, and report any failure to read it as damage to that file."""
    source = stored.source if isinstance(stored, Pinned) else stored
    if source is None:
        raise damaged(path_of(stored), "it cannot be opened")
    try:
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(path_of(stored), error) from None


def damaged(path: Path, reason: object) -> AlloopError:
    return AlloopError(
        f"{path} is damaged or missing ({reason}). alloop has left it as it is. Restore it from a backup."
    )


def read_table(
    stored: Stored, columns: Sequence[str] | None = None, optional: Sequence[str] = ()
) -> pa.Table:
    """Read a whole file, or only these columns of it. The file may lack the `optional` ones."""
    with opening(stored) as file:
        if columns and (absent := set(optional) - set(file.schema_arrow.names)):
            columns = [name for name in columns if name not in absent]
        if missing := set(columns or []) - set(file.schema_arrow.names):
            raise damaged(path_of(stored), f"it has no column {min(missing)!r}")
        return file.read(columns, use_threads=file.metadata.num_rows > FEW_ROWS)


def read_frame(files: Sequence[Stored | pa.Table], schema: pa.Schema, *optional: str) -> pd.DataFrame:
    """Concatenate files, or tables in memory, into a data frame with the schema's columns.

    An `optional` column is null in the rows of a file that lacks it.
    """
    tables = [schema.empty_table()]
    for file in files:
        table = file if isinstance(file, pa.Table) else read_table(file, schema.names, optional)
        for name in set(optional) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        tables.append(table if table.schema == schema else table.select(schema.names).cast(schema))
    whole = pa.concat_tables(tables)
    frame: pd.DataFrame = whole.to_pandas(use_threads=len(whole) > FEW_ROWS)
    return frame


def to_arrow(frame: pd.DataFrame, schema: pa.Schema | None = None) -> pa.Table:
    """Convert a data frame to a table. Any column of the schema that the frame lacks is filled with nulls."""
    if schema is None:
        return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    columns = [
        pa.array(frame[field.name], from_pandas=True).cast(field.type)
        if field.name in frame and frame[field.name].notna().any()
        else pa.nulls(len(frame), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def write_parquet(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path, row_group_size=ROW_GROUP, compression="zstd", write_page_checksum=True)
