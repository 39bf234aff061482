"""Reading and writing the store's Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import AlloopError

ROW_GROUP = 32_768


@contextmanager
def opening(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from None


def damaged(path: Path, reason: object) -> AlloopError:
    return AlloopError(
        f"{path} is damaged or missing ({reason}). alloop has left it as it is. Restore it from a backup."
    )


def read_frame(paths: Sequence[Path], schema: pa.Schema) -> pd.DataFrame:
    tables = [schema.empty_table()]
    for path in paths:
        with opening(path) as file:
            if missing := set(schema.names) - set(file.schema_arrow.names):
                raise damaged(path, f"it has no column {min(missing)!r}")
            tables.append(file.read(schema.names).cast(schema))
    frame: pd.DataFrame = pa.concat_tables(tables).to_pandas()
    return frame


def to_arrow(frame: pd.DataFrame, schema: pa.Schema | None = None) -> pa.Table:
    """A frame as a table. The schema's columns that the frame lacks are null."""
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
