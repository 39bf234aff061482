"""Reads the sheet of items from an Excel workbook. As in a CSV file, every cell arrives as text."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

from alloop.errors import AlloopError
from alloop.files.formats.grid import MAX_TITLE_ROWS, Row, find_header, names_in, table_of_grid
from alloop.files.formats.workbook_cells import MAX_SHEET_ROWS, as_typed
from alloop.files.limits import check_columns, too_large, unpacking_limit
from alloop.files.raw import read_bytes
from alloop.files.table import Table
from alloop.notes.files import FileNote
from alloop.wording import fold, listing

Place = tuple[int, int]  # row and column, from 0


@dataclass
class _Sheet:
    name: str
    rows: list[Row] = field(default_factory=list)
    errors: list[Place] = field(default_factory=list)  # such as #N/A
    uncomputed: list[Place] = field(default_factory=list)  # formulas that were saved without a result

    def header_row(self, expected: Collection[str]) -> int:
        return find_header(self.rows[:MAX_TITLE_ROWS], expected)


def read_workbook(
    path: Path, expected: Collection[str], required: Collection[str], named: str | None
) -> Table:
    """Read the sheet that is `named`, or else the only visible sheet whose header fits the column names."""
    content = read_bytes(path)
    if not content:
        return table_of_grid(path, [], 0)
    try:
        # The declared sizes can be trusted, since zipfile never unpacks more than a member declares.
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > unpacking_limit(path):
            raise too_large(path, "Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of features that it cannot save.
            sheet = _read_items(path, content, expected, required, named)
    except (AlloopError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise AlloopError(
            f"{path} is not a readable Excel workbook ({error}). Open it, and save it again as .xlsx with no "
            "password. If it is a renamed CSV file, end its name with .csv."
        ) from None

    header_row = sheet.header_row(expected)
    for row, column in sheet.uncomputed:
        if row > header_row and names_in([sheet.rows[header_row][column]], expected):
            raise AlloopError(
                f"{path}, cell {_address((row, column))} is a formula that was saved without its result. "
                "Open the workbook in a spreadsheet and save it or, if the cell is text, save it as CSV."
            )
    for kind, places in [(FileNote.ERROR_CELLS, sheet.errors), (FileNote.UNCOMPUTED_CELLS, sheet.uncomputed)]:
        if places:
            kind.tell(n=len(places), path=path, cell=_address(places[0]))
    return table_of_grid(path, sheet.rows, header_row)


def _read_items(
    path: Path, content: bytes, expected: Collection[str], required: Collection[str], named: str | None
) -> _Sheet:
    # openpyxl gives either formulas or their results. Both are needed to distinguish a missing result from an
    # empty cell.
    formulas, results = (
        load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)
        for data_only in (False, True)
    )

    def read(name: str, most_rows: int) -> _Sheet:
        return _read_sheet(path, formulas[name], results[name], most_rows)

    def read_whole(name: str) -> _Sheet:
        sheet = read(name, MAX_SHEET_ROWS + 1)
        if len(sheet.rows) > MAX_SHEET_ROWS:
            raise AlloopError(f"{path} has more rows than a sheet can hold. Save it as CSV.")
        return sheet

    if named is not None:
        titles = [sheet.title for sheet in results.worksheets]
        matches = [named] if named in titles else [title for title in titles if fold(title) == fold(named)]
        if not matches:
            raise AlloopError(f"{path} has no sheet {named!r}. Give `--sheet` one of {listing(titles, 20)}.")
        if not any((sheet := read_whole(matches[0])).rows):
            raise AlloopError(
                f"The sheet {sheet.name!r} of {path} is empty. Its sheets are {listing(titles, 20)}."
            )
        return sheet

    visible = [sheet.title for sheet in results.worksheets if sheet.sheet_state == "visible"]
    starts = [start for name in visible if any((start := read(name, MAX_TITLE_ROWS)).rows)]
    if not starts:
        return _Sheet("")
    headers = {start.name: start.rows[start.header_row(expected)] for start in starts}
    fitting = [name for name, header in headers.items() if names_in(header, required) == len(required)]
    if not fitting:
        most = max(names_in(header, expected) for header in headers.values())
        fitting = [name for name, header in headers.items() if names_in(header, expected) == most]
        if not most and len(fitting) > 1:
            raise AlloopError(
                f"None of the sheets {listing(fitting)} of {path} has a column {listing(required)}. "
                "Rename the column, or name yours: `--text-column` at init, or `text_column` in alloop.toml."
            )
    if len(fitting) > 1:
        raise AlloopError(
            f"{path} has several sheets that could hold the items: {listing(fitting)}. "
            "Hide all but one, or name one with `--sheet`."
        )
    if others := [name for name in headers if name != fitting[0]]:
        FileNote.SHEET_CHOSEN.tell(sheet=fitting[0], path=path, others=others)
    return read_whole(fitting[0])


def _read_sheet(path: Path, formulas: Any, results: Any, most_rows: int) -> _Sheet:
    sheet = _Sheet(results.title)
    missing: set[Place] = set()
    for row, cells in enumerate(_rows(results, most_rows)):
        texts = []
        for column, cell in enumerate(cells):
            if cell.data_type == "e":
                sheet.errors.append((row, column))
            elif cell.value is None and cell.data_type == "n" and hasattr(cell, "row"):
                missing.add((row, column))  # the file has the cell, and no value for it
            empty = cell.value is None or cell.data_type == "e"
            texts.append("" if empty else as_typed(cell.value, cell.number_format or ""))
        while texts and not texts[-1]:
            texts.pop()
        check_columns(path, len(texts))
        sheet.rows.append(texts)
    if missing:
        sheet.uncomputed = [
            (row, column)
            for row, cells in enumerate(_rows(formulas, max(missing)[0] + 1))
            for column, cell in enumerate(cells)
            if cell.data_type == "f" and (row, column) in missing
        ]
    width = max([0, *map(len, sheet.rows), *(column + 1 for _, column in sheet.uncomputed)])
    sheet.rows = [row and row + [""] * (width - len(row)) for row in sheet.rows]
    return sheet


def _rows(worksheet: Any, most: int) -> Iterator[Any]:
    worksheet.reset_dimensions()  # some programs state too small a size, which would drop rows
    return islice(worksheet.iter_rows(), most)


def _address(place: Place) -> str:
    return f"{get_column_letter(place[1] + 1)}{place[0] + 1}"
