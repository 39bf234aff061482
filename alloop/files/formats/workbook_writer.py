"""Writes a table as an Excel workbook in which text stays text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.xml import LXML

from alloop.errors import AlloopError
from alloop.files.formats.workbook_cells import MAX_SHEET_ROWS, escape
from alloop.files.formulas import protect
from alloop.files.offsets import utf16_length
from alloop.files.values import as_json, rows_of

MAX_CELL = 32_767  # UTF-16 units
MAX_EXACT = 10**15  # a sheet keeps 15 digits of a number
NARROWEST, ANSWER_WIDTH, WIDEST = 10, 30, 80  # characters
WAY_OUT = "Write .csv, .jsonl or .parquet instead."

_WRAPPED = Alignment(wrap_text=True, vertical="top")
_TO_FILL_IN = PatternFill("solid", fgColor="FFF9DB")


def write_workbook(
    table: pa.Table,
    path: Path,
    to_fill_in: Sequence[str] = (),
    choices: Sequence[str] = (),
    comments: Mapping[str, str] | None = None,
) -> None:
    """Write a workbook. People are `to_fill_in` some last columns, and get any `choices` for those.

    `comments` go on the headings of the columns with those names.
    """
    if len(table) >= MAX_SHEET_ROWS:
        raise AlloopError(f"A sheet holds {MAX_SHEET_ROWS - 1:,} rows, not {len(table):,}. {WAY_OUT}")
    rows = list(_values(table))  # so that a cell which is too long is refused before a sheet is open
    book = Workbook(write_only=True)
    sheet = book.create_sheet("items")
    sheet.freeze_panes = "A2"
    for position, column in enumerate(zip(*rows[:200], strict=True), 1):
        sheet.column_dimensions[get_column_letter(position)].width = _width(column)
    last, given = get_column_letter(table.num_columns), table.num_columns - len(to_fill_in)
    letters = [get_column_letter(position + 1) for position in range(given, table.num_columns)]
    for letter in letters:
        sheet.column_dimensions[letter].width = max(ANSWER_WIDTH, _width(choices))
    sheet.auto_filter.ref = f"A1:{last}{len(rows)}"
    if choices:
        _add_drop_down(book, sheet, f"{letters[0]}2:{last}{max(2, len(rows))}", choices)

    header = [_cell(sheet, name) for name in rows[0]]
    for name, cell in zip(table.column_names, header, strict=True):
        if comments and name in comments:
            cell.comment = Comment(_escaped(comments[name]), "alloop", height=160, width=360)
        cell.font = Font(name="Calibri", size=11, bold=True)
    sheet.append(header)
    for row in rows[1:]:
        cells = [_cell(sheet, value) for value in row]
        for cell in cells if to_fill_in else ():
            cell.alignment = _WRAPPED
        for cell in cells[given:]:
            cell.fill = _TO_FILL_IN
            cell.number_format = "@"  # so that an answer such as 007 or 1-2 stays as it is typed
        sheet.append(cells)
    book.save(path)


def overlong_columns(table: pa.Table) -> list[str]:
    """Return the columns that have a cell which is too long for a sheet."""
    found = {name for row in rows_of(table) for name, value in row.items() if _is_too_long(_as_text(value))}
    return [name for name in table.column_names if name in found]


def _as_text(value: Any) -> str:
    return as_json(value) if isinstance(value, list | dict) else str(value)


def _is_too_long(text: str) -> bool:
    return max(len(_escaped(text)), utf16_length(text)) > MAX_CELL


def _values(table: pa.Table) -> Iterator[list[Any]]:
    yield [_escaped(name) for name in table.column_names]
    for number, row in enumerate(rows_of(table), 2):
        values = []
        for name, value in row.items():
            if _is_plain(value):
                values.append(value)
                continue
            values.append(_escaped(text := _as_text(value)) or None)
            if _is_too_long(text):  # openpyxl would silently truncate the cell.
                which = f"id {row['id']!r}" if "id" in row else f"row {number}"
                raise AlloopError(
                    f"The {name!r} of {which} is over the {MAX_CELL:,} characters that Excel holds in "
                    f"a cell. {WAY_OUT}"
                )
        yield values


def _width(values: Sequence[Any]) -> int:
    return min(WIDEST, max([NARROWEST, *(len(str(value)) + 3 for value in values)]))


def _is_plain(value: Any) -> bool:
    """Return whether a sheet has a type other than text that holds the value exactly."""
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or (isinstance(value, int) and abs(value) < MAX_EXACT)


def _escaped(text: str) -> str:
    # lxml writes a carriage return so that every reader, including pandas, gets it back. Without lxml it must
    # be escaped, or the XML parser would drop it.
    return escape(text) if LXML else escape(text).replace("\r", "_x000D_")


def _cell(sheet: Any, value: Any) -> Any:
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, str):
        cell.data_type = "s"  # openpyxl takes `=1+1` for a formula, and `#N/A` for an error
        if protect(value) != value or value[:1].isdigit():
            cell.quotePrefix = True  # it stays text when someone edits the cell
    return cell


def _add_drop_down(book: Workbook, sheet: Any, cells: str, choices: Sequence[str]) -> None:
    """Give the cells a drop-down that also accepts typed values.

    The choices go on a hidden sheet, because an inline list can hold only 255 characters.
    """
    listed = book.create_sheet("choices")
    listed.sheet_state = "hidden"
    for choice in choices:
        listed.append([_cell(listed, _escaped(choice))])
    source = f"choices!$A$1:$A${len(choices)}"
    sheet.data_validations.append(DataValidation("list", formula1=source, allow_blank=True, sqref=cells))
