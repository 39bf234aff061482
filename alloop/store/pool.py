"""`pool.parquet/`: every row that the user gave, in parts that are only added."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from alloop.store.folder import Change, View
from alloop.store.schema import POOL, POOL_SCHEMA
from alloop.store.tables import opening, read_frame, write_parquet

# pandas takes a folder's columns from its first file, so an empty first part names those of all parts.
_COLUMNS_PART = f"{POOL}/part-000000.parquet"


class Pool:
    """Rows are addressed by position, which never changes because parts are only added."""

    def __init__(self, view: View) -> None:
        self._parts = view.parts(POOL)
        self.schema = POOL_SCHEMA
        if self._parts:
            with opening(view.path(_COLUMNS_PART)) as file:
                self.schema = file.schema_arrow

    @cached_property
    def rows(self) -> pd.DataFrame:
        """alloop's own columns for every row, copies included, without the text."""
        return read_frame(self._parts[1:], POOL_SCHEMA)

    def scan(self, positions: ArrayLike, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The rows at these positions, in the pool's order, a row group at a time."""
        wanted = np.sort(np.asarray(positions, dtype=np.int64))
        schema = pa.schema([self.schema.field(name) for name in columns])
        start = 0
        for part in self._parts[1:]:
            with opening(part) as file:
                present = [name for name in columns if name in file.schema_arrow.names]
                for group in range(file.num_row_groups):
                    end = start + file.metadata.row_group(group).num_rows
                    here = wanted[np.searchsorted(wanted, start) : np.searchsorted(wanted, end)]
                    if len(here):
                        yield _conform(file.read_row_group(group, present), schema).take(here - start)
                    start = end

    def chunks(self, positions: ArrayLike, size: int) -> Iterator[NDArray[np.int64]]:
        """These positions in order, at most `size` at a time, and never across two of `scan`'s tables."""
        wanted, lengths = np.sort(np.asarray(positions, dtype=np.int64)), []
        for part in self._parts[1:]:
            with opening(part) as file:
                lengths += [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        for here in np.split(wanted, wanted.searchsorted(np.cumsum(lengths))):
            yield from (here[start : start + size] for start in range(0, len(here), size))

    def take(self, positions: ArrayLike, columns: Sequence[str]) -> pa.Table:
        """The rows at these positions, in the order asked for."""
        empty = self.schema.empty_table().select(columns)
        ranks = np.argsort(np.argsort(np.asarray(positions), kind="stable"), kind="stable")
        return pa.concat_tables([empty, *self.scan(positions, columns)]).take(ranks)


def append_rows(change: Change, rows: pa.Table) -> None:
    fields = {field.name: field for field in Pool(change).schema}
    columns = {}
    for field, column in zip(rows.schema, rows.columns, strict=True):
        if pa.types.is_dictionary(field.type):
            field, column = field.with_type(field.type.value_type), column.cast(field.type.value_type)
        while (common := _common_field(fields.get(field.name, field), field)) is None:
            field = field.with_name(field.name + "_")
        fields[field.name] = common.with_nullable(True)
        columns[field.name] = column
    write_parquet(pa.schema(fields.values()).empty_table(), change.stage(_COLUMNS_PART))
    write_parquet(pa.table(columns), change.stage_part(POOL))


def _common_field(known: pa.Field, new: pa.Field) -> pa.Field | None:
    """A column type that holds both without loss, if there is one."""
    if known.type == new.type or pa.types.is_null(new.type):
        return known
    if pa.types.is_null(known.type):
        return new
    if pa.types.is_nested(known.type) or pa.types.is_nested(new.type):
        return None
    return known.with_type(pa.large_string())


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        table[field.name].cast(field.type)
        if field.name in table.column_names
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)
