"""Reads and extends `pool.parquet/`, which holds every row that the user gave.

A part of the table is rewritten only by `remove`, or when items change their lane.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from alloop.frames import among
from alloop.migration.project import bytes_as_text
from alloop.store.folder import Change, View
from alloop.store.schema import POOL, POOL_SCHEMA
from alloop.store.tables import opening, read_frame, write_parquet

# pandas takes a folder's columns from its first file, so an empty first part names those of all parts.
_COLUMNS_PART = f"{POOL}/part-000000.parquet"


class Pool:
    """The pool's rows, addressed by position. Positions change after `remove`, so they are never stored."""

    def __init__(self, view: View) -> None:
        self._parts = [view.keep(view.path(name)) for name in view.parts(POOL)]
        self.schema = POOL_SCHEMA
        if self._parts:
            with opening(view.path(_COLUMNS_PART)) as file:
                self.schema = file.schema_arrow

    @cached_property
    def rows(self) -> pd.DataFrame:
        """alloop's own columns for every row, copies included, without the text."""
        return read_frame(self._parts[1:], POOL_SCHEMA)

    def rows_in(self, parts: int) -> int:
        """Return how many of the present rows are in the table's first `parts` parts."""
        total = 0
        for part in self._parts[1:parts]:
            with opening(part) as file:
                total += file.metadata.num_rows
        return total

    def scan(self, positions: ArrayLike, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield the rows at these positions in the pool's order, one Parquet row group at a time."""
        wanted = np.sort(np.asarray(positions, dtype=np.int64))
        schema = pa.schema([self.schema.field(name) for name in columns])
        start = 0
        for part in self._parts[1:]:
            with opening(part) as file:
                stored = set(file.schema_arrow.names)
                present = [name for name in columns if name in stored]
                for group in range(file.num_row_groups):
                    end = start + file.metadata.row_group(group).num_rows
                    here = wanted[np.searchsorted(wanted, start) : np.searchsorted(wanted, end)]
                    if len(here):
                        yield _conform(file.read_row_group(group, present), schema).take(here - start)
                    start = end

    def chunks(self, positions: ArrayLike, size: int) -> Iterator[NDArray[np.int64]]:
        """Yield these positions in order, in chunks of at most `size` that stay within one row group."""
        wanted, lengths = np.sort(np.asarray(positions, dtype=np.int64)), []
        for part in self._parts[1:]:
            with opening(part) as file:
                lengths += [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        for here in np.split(wanted, wanted.searchsorted(np.cumsum(lengths))):
            yield from (here[start : start + size] for start in range(0, len(here), size))

    def take(self, positions: ArrayLike, columns: Sequence[str]) -> pa.Table:
        """Return the rows at these positions, in the order asked for."""
        empty = self.schema.empty_table().select(columns)
        ranks = np.argsort(np.argsort(np.asarray(positions), kind="stable"), kind="stable")
        return pa.concat_tables([empty, *self.scan(positions, columns)]).take(ranks)


def append_rows(change: Change, rows: pa.Table) -> None:
    """Stage the rows as a new part. A column whose type conflicts with the pool's gets `_` after its name."""
    fields = {field.name: field for field in Pool(change).schema}
    columns, names = {}, set(rows.column_names)
    for field, column in zip(rows.schema, rows.columns, strict=True):
        if pa.types.is_dictionary(field.type):
            field, column = field.with_type(field.type.value_type), column.cast(field.type.value_type)
        while (common := _common_field(fields.get(field.name, field), field)) is None:
            name = field.name + "_"
            while name in names:
                name += "_"
            field = field.with_name(name)
        names.add(field.name)
        fields[field.name] = common.with_nullable(True)
        columns[field.name] = column
    write_parquet(pa.schema(fields.values()).empty_table(), change.stage(_COLUMNS_PART))
    write_parquet(pa.table(columns), change.stage_part(POOL))


def change_cells(change: Change, column: str, new: Mapping[str, object], *, by: str) -> None:
    """Replace a column's cells in the rows whose column `by` holds one of the keys of `new`."""
    for name in change.parts(POOL) if new else []:
        if among(change.read(name, [by])[by].to_pandas(), list(new)).any():
            table = change.read(name)
            cells = map(new.get, table[by].to_pylist(), table[column].to_pylist())
            position = table.column_names.index(column)
            table = table.set_column(position, column, pa.array(cells, table[column].type))
            write_parquet(table, change.stage(name))


def _common_field(known: pa.Field, new: pa.Field) -> pa.Field | None:
    """Return a field whose type holds the values of both fields without loss, or None if there is none."""
    if known.type == new.type or pa.types.is_null(new.type):
        return known
    if pa.types.is_null(known.type):
        return new
    if _is_bytes(known.type) and _is_bytes(new.type):
        return known.with_type(pa.large_binary())
    return (
        known.with_type(pa.large_string())
        if _has_text_form(known.type) and _has_text_form(new.type)
        else None
    )


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _has_text_form(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or _is_bytes(kind) or isinstance(kind, pa.BaseExtensionType))


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give a part the pool's column types, with nulls for the columns that it lacks."""
    stored = dict(zip(table.column_names, table.columns, strict=True))
    columns = [
        _cast(stored[field.name], field.type) if field.name in stored else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    try:
        return column.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if kind != pa.large_string():
            raise
    return bytes_as_text(column)
