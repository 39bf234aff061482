"""CSV and TSV. Every cell stays text, so `007` and `NA` arrive as they were typed."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.ingest.formulas import unprotect
from alloop.ingest.table import Table
from alloop.wording import fold

DELIMITERS = ",\t;|"
MAX_TITLE_ROWS = 30


def read_delimited(path: Path, text: str, expected: Collection[str]) -> Table:
    csv.field_size_limit(2**31 - 1)
    delimiter, header_row = _find_header(text, {fold(name) for name in expected}, path.suffix.lower())
    try:
        return _parse(path, text, delimiter, header_row, quoted=True)
    except csv.Error as error:
        # Tab-separated files are often written with no quoting at all, so a quote is just a character.
        if delimiter == "\t" and len({line.count("\t") for line in text.split("\n") if line.strip()}) == 1:
            return _parse(path, text, delimiter, header_row, quoted=False)
        raise AlloopError(
            f"{error}: a quotation mark is not closed, or has text after it. "
            'Put the whole cell in quotation marks, and double ("") those inside it.'
        ) from None


def _rows(
    text: str, delimiter: str, *, quoted: bool = True, spaced: bool = False, strict: bool = False
) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=strict,
    )


def _find_header(text: str, expected: set[str], suffix: str) -> tuple[str, int]:
    """The delimiter and row that give the most expected names, else the widest first row."""
    usual = "\t" if suffix == ".tsv" else ","
    candidates = []
    for delimiter in DELIMITERS:
        for index, row in enumerate(islice(_rows(text[:100_000], delimiter), MAX_TITLE_ROWS)):
            if names := {fold(cell).strip('"') for cell in row} - {""}:
                merit = (len(names & expected), -index, len(row), delimiter == usual)
                candidates.append((merit, delimiter, index))
    return max(candidates)[1:] if candidates else (usual, 0)


def _parse(path: Path, text: str, delimiter: str, header_row: int, *, quoted: bool) -> Table:
    header: list[str] = []
    rows: list[list[str]] = []
    numbers: list[int] = []
    number = header_row
    # Spaces after a delimiter belong to the text, unless the header shows that they are only layout.
    titles = next(islice(_rows(text[:100_000], delimiter), header_row, None), [])
    spaced = any(title.startswith(" ") for title in titles[1:])
    try:
        for row in islice(
            _rows(text, delimiter, quoted=quoted, spaced=spaced, strict=True), header_row, None
        ):
            number += 1
            if not header:
                header = row
            elif any(cell.strip() for cell in row[len(header) :]):
                raise AlloopError(
                    f"{path}, row {number} has {len(row)} cells, but the header has {len(header)}. "
                    f"Put quotation marks around a cell that holds {delimiter!r}."
                )
            elif row != header and any(cell.strip() for cell in row):  # joined files repeat the header
                rows.append(row + [""] * (len(header) - len(row)))
                numbers.append(number)
    except csv.Error:
        raise csv.Error(f"{path}, row {number + 1}") from None

    columns: dict[str, pa.Array] = {}
    for position, title in enumerate(header):
        cells = [unprotect(row[position]) for row in rows]
        name = unprotect(title.strip())
        if name in columns:
            raise AlloopError(f"{path} has two columns named {name!r}. Rename one.")
        if name or any(cells):
            columns[name or f"column_{position + 1}"] = pa.array(cells, pa.large_string())
    return Table(path, pa.table(columns), numbers)
