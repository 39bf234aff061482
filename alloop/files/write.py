"""Writes a table to a file, by choosing the writer for its format."""

import csv
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.atomic import replacing
from alloop.errors import AlloopError, UsageError
from alloop.files.formats.conll import write_conll
from alloop.files.formats.ris import write_ris
from alloop.files.formats.squad import fits_squad, squad_document
from alloop.files.formulas import protect
from alloop.files.values import as_json, rows_of

FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
SHEETS = FORMATS[:3]  # the formats that people type into, whose cells cannot hold lists

_NEEDED_COLUMNS = {".conll": "entities", ".ris": "label"}  # formats that only a table with this column has


class ToFillIn(NamedTuple):
    """The last columns of a batch, which people type into."""

    columns: Sequence[str]
    choices: Sequence[str]
    comments: Mapping[str, str] | None = None  # what a workbook shows on a column's heading, by its name


def check_writable(path: Path, formats: Sequence[str] = FORMATS) -> None:
    """Raise an error if the file could not be written, so that a command fails before it does its work."""
    if path.suffix.lower() not in formats:
        raise UsageError(f"alloop cannot write {path}. End its name with {', '.join(formats)}.")
    if path.is_dir():
        raise AlloopError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise AlloopError(f"There is no folder {path.parent}. Create it, or write somewhere else.")


def write_table(table: pa.Table, path: Path, to_fill_in: ToFillIn | None = None) -> None:
    """Write a table in the format that the path's ending names, so that the file is whole or not there.

    A workbook highlights the columns that people are `to_fill_in`, and offers their choices in a drop-down.
    """
    further = [ending for ending, column in _NEEDED_COLUMNS.items() if column in table.column_names]
    check_writable(path, [*FORMATS, *further])
    with replacing(path) as partial:
        match path.suffix.lower():
            case ".parquet":
                pq.write_table(table, partial)
            case ".conll":
                write_conll(table, partial)
            case ".ris":
                write_ris(table, partial)
            case ".xlsx":
                from alloop.files.formats.workbook_writer import write_workbook  # openpyxl is slow to import

                write_workbook(table, partial, *to_fill_in or ())
            case ".json" if fits_squad(table):
                partial.write_text(as_json(squad_document(table)) + "\n", encoding="utf-8")
            case ".json":
                with partial.open("w", encoding="utf-8") as file:
                    rows = (",\n" * bool(place) + as_json(row) for place, row in enumerate(rows_of(table)))
                    file.writelines(chain(["["], rows, ["]\n"]))
            case ".jsonl":
                with partial.open("w", encoding="utf-8") as file:
                    file.writelines(as_json(row) + "\n" for row in rows_of(table))
            case suffix:
                _write_delimited(table, partial, "\t" if suffix == ".tsv" else ",")


def _write_delimited(table: pa.Table, path: Path, delimiter: str) -> None:
    # Excel takes a file without a byte-order mark for the system's legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(protect, table.column_names))
        writer.writerows(map(_cell, row.values()) for row in rows_of(table))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return as_json(value)
    return protect(value) if isinstance(value, str) else value
