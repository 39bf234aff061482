"""CSV and TSV. Every cell stays text, so `007` and `NA` arrive as they were typed."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from alloop.errors import AlloopError
from alloop.ingest.formulas import unprotect
from alloop.ingest.grid import MAX_TITLE_ROWS, Row, find_header, names_in, table_of_grid
from alloop.ingest.raw import read_lines
from alloop.ingest.table import Table

LAYOUT_CHARACTERS = 100_000
DELIMITERS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_row: int
    header: Row


def read_delimited(path: Path, encoding: str, expected: Collection[str]) -> Table:
    layout = find_layout(read_lines(path, encoding), expected, "\t" if ".tsv" in path.name.lower() else ",")

    def lines() -> Iterator[str]:
        every = read_lines(path, encoding)
        yield _without_hint(next(every, ""))
        yield from every

    try:
        return table_of_grid(path, _rows(lines(), layout, quoted=True), layout.header_row)
    except csv.Error as error:
        # Tab-separated files are often written with no quoting at all, so a quote is just a character.
        tabs = {line.count("\t") for line in islice(lines(), layout.header_row, None) if line.strip()}
        if layout.delimiter == "\t" and len(tabs) == 1:
            return table_of_grid(path, _rows(lines(), layout, quoted=False), layout.header_row)
        raise AlloopError(
            f"{path}, {error}: a quotation mark is not closed, or has text after it. "
            'Put the whole cell in quotation marks, and double ("") those inside it.'
        ) from None


def _without_hint(first_line: str) -> str:
    """Its line stays, empty, so that rows keep their numbers."""
    return first_line[hint.end() :] if (hint := _EXCEL_HINT.match(first_line)) else first_line


def find_layout(lines: Iterable[str], expected: Collection[str], usual: str) -> Layout:
    """The delimiter whose header has the most expected names, else the earliest and widest header."""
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


def _rows(lines: Iterable[str], layout: Layout, *, quoted: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines,
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        # Spaces after a delimiter belong to the text, unless the header shows that they are only layout.
        skipinitialspace=any(title.startswith(" ") for title in layout.header[1:]),
        strict=True,
    )
    done = 0
    try:
        for row in reader:
            yield [unprotect(cell) for cell in row]
            done += 1
    except csv.Error:
        raise csv.Error(f"row {done + 1}") from None
