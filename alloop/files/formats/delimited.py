"""Reads CSV and TSV. Every cell stays text, so `007` and `NA` arrive as they were typed."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from alloop.errors import AlloopError
from alloop.files.formats.grid import MAX_TITLE_ROWS, Row, find_header, names_in, table_of_grid
from alloop.files.formulas import unprotect
from alloop.files.raw import read_lines
from alloop.files.stamps import is_own_header
from alloop.files.table import Table
from alloop.notes.files import FileNote

LAYOUT_CHARACTERS = 100_000
DELIMITERS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_HOW_TO_QUOTE = 'Put the whole cell in quotation marks, and double ("") those inside it.'


@dataclass(frozen=True)
class Run:
    """A row with a quoted cell that runs over several lines."""

    row: int
    lines: int
    may_be_rows: bool  # whether the lines could be separate rows that stray quotation marks have joined
    whole_rows: bool  # whether the first and the last line each have a cell for every column


@dataclass(frozen=True)
class Layout:
    """A file's delimiter, and the position and cells of its header."""

    delimiter: str
    header_row: int
    header: Row


def read_delimited(path: Path, encoding: str, expected: Collection[str], *, own: bool = False) -> Table:
    """Read a CSV or TSV file.

    Apostrophes before formulas are removed if alloop wrote the file. Either the caller says so with `own`, or
    the header shows it.
    """
    layout = find_layout(read_lines(path, encoding), expected, "\t" if ".tsv" in path.name.lower() else ",")
    own = own or is_own_header(layout.header)
    quoted = layout.delimiter != "\t" or _is_quoted(path, encoding, layout, own=own)
    runs: list[Run] = []
    rows = _rows(path, encoding, layout, runs, quoted=quoted)
    table = table_of_grid(path, ([*map(unprotect, row)] for row in rows) if own else rows, layout.header_row)
    if not own and (run := next((run for run in runs if run.may_be_rows), None)):
        FileNote.CELL_OVER_LINES.tell(path=path, row=run.row, lines=run.lines)
    return table


def _is_quoted(path: Path, encoding: str, layout: Layout, *, own: bool) -> bool:
    """Return whether a tab-separated file uses quoting. In many, a quotation mark is just a character."""
    runs, is_valid = list[Run](), True
    try:
        deque(_rows(path, encoding, layout, runs, quoted=True), 0)  # This fills `runs`, and keeps no row.
    except AlloopError:
        is_valid = False
    if is_valid and not runs:
        return True
    width = len(layout.header)
    filled = filter(str.strip, islice(_lines(path, encoding), layout.header_row, None))
    # Web of Science ends each row, but not the header, with one more tab.
    tabs = {max(line.rstrip().count("\t"), min(line.count("\t"), width - 1)) for line in filled}
    # A quoted header, or a cell that clearly has line breaks, shows that the file does use quoting.
    quotes = own or not all(run.may_be_rows for run in runs) or next(_lines(path, encoding)).startswith('"')
    if not quotes and any(run.whole_rows for run in runs) and max(tabs) == width - 1:
        FileNote.QUOTES_AS_TEXT.tell(path=path, row=runs[0].row)
        return False
    return is_valid or len(tabs) != 1


def _lines(path: Path, encoding: str) -> Iterator[str]:
    every = read_lines(path, encoding)
    return chain([_without_hint(next(every, ""))], every)


def _without_hint(first_line: str) -> str:
    """Remove Excel's `sep=;` hint. Its line stays as an empty one, so that the rows keep their numbers."""
    return first_line[hint.end() :] if (hint := _EXCEL_HINT.match(first_line)) else first_line


def find_layout(lines: Iterable[str], expected: Collection[str], usual: str) -> Layout:
    """Find the delimiter and the header.

    The delimiter whose header has the most expected names wins. Ties go to the earliest and widest header,
    and then to the `usual` delimiter.
    """
    csv.field_size_limit(2**31 - 1)
    text = ""
    for line in lines:
        if len(text := text + line) > LAYOUT_CHARACTERS:
            break
    hint, start = _EXCEL_HINT.match(text), _without_hint(text)[:LAYOUT_CHARACTERS]
    layouts = []
    for delimiter in hint[1] if hint else DELIMITERS:
        rows = list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), MAX_TITLE_ROWS))
        index = find_header(rows, expected)
        layouts.append(Layout(delimiter, index, rows[index] if rows else []))

    def merit(layout: Layout) -> tuple[int, ...]:
        names, width = names_in(layout.header, expected), len(layout.header)
        return names, not names and width > 1, -layout.header_row, width, layout.delimiter == usual

    return max(layouts, key=merit)


def _rows(path: Path, encoding: str, layout: Layout, runs: list[Run], *, quoted: bool) -> Iterator[Row]:
    """Yield the rows, and add each row that takes several lines to `runs`."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in _lines(path, encoding):
            taken.append(line)
            yield line

    reader = csv.reader(
        taking(),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        # Spaces after a delimiter belong to the text, unless the header shows that they are only layout.
        skipinitialspace=any(title.startswith(" ") for title in layout.header[1:]),
        strict=True,
    )
    done = 0
    try:
        for done, row in enumerate(reader, 1):
            if len(taken) > 1:
                runs.append(_run(done, row, taken, layout))
            taken.clear()
            yield row
    except csv.Error:
        raise AlloopError(
            f"{path}, row {done + 1}: a quotation mark is not closed, or has text after it. {_HOW_TO_QUOTE}"
        ) from None


def _run(number: int, row: Row, lines: list[str], layout: Layout) -> Run:
    delimiter, width = layout.delimiter, len(layout.header)
    widths = [line.count(delimiter) + 1 for line in lines if line.strip()]
    indented = any(line.startswith(delimiter) for line in lines if line.strip())
    if delimiter == "\t":
        may_be_rows = width == 1 or (min(widths) > 1 and any(delimiter in cell for cell in row))
    else:  # Commas are common in a text, and so is quoting.
        may_be_rows = width > 2 and set(widths) == {width}
    whole_rows = widths[0] == widths[-1] == width > 1 and not indented
    return Run(number, len(lines), may_be_rows or (delimiter == "\t" and whole_rows), whole_rows)
