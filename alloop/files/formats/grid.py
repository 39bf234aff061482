"""Turns rows of text cells, from a CSV file or a sheet, into a table."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.limits import check_columns
from alloop.files.references.columns import are_of_papers
from alloop.files.table import Table, numbered_names
from alloop.notes.files import FileNote
from alloop.wording import fold

MAX_TITLE_ROWS = 30
BLOCK_ROWS = 32_768

Row = list[str]


def names_in(row: Row, expected: Collection[str]) -> int:
    """Count the expected column names that are in a row."""
    return len({fold(cell).strip('"') for cell in row} & set(map(fold, expected)))


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int:
    """Return the index of the header, which is the first row with the most expected names.

    If no row has any, the header is the first row that does not look like a title.
    """
    found = [names_in(row, expected) for row in rows]
    if not any(found):
        found = [*map(are_of_papers, rows)]  # Some databases put the search query above the header.
    if any(found):
        return found.index(max(found))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for index, row in enumerate(rows):
        stands_apart = len(row) > 1 or filled[index + 1 : index + 2] == [0]
        if filled[index] > 1 or (filled[index] and not stands_apart):
            return index
    return next((index for index, cells in enumerate(filled) if cells), 0)


def table_of_grid(path: Path, grid: Iterable[Row], header_row: int) -> Table:
    """Build the table.

    Title rows, empty rows and repeated headers are left out, with a note for each kind.
    """
    header: Row = []
    rows: list[Row] = []
    blocks: list[list[pa.Array]] = []  # rows packed into Arrow columns, which take far less memory
    numbers: list[int] = []
    titles, empty, repeats = list[int](), list[int](), list[int]()
    for number, row in enumerate(grid, 1):
        filled = any(cell.strip() for cell in row)
        if number <= header_row:
            titles += [number] * filled
        elif number == header_row + 1:
            header = row
            check_columns(path, len(header))
        elif not filled:
            empty.append(number)
        elif _same(row, header):  # as in files that were joined
            repeats.append(number)
        elif any(cell.strip() for cell in row[len(header) :]):
            raise AlloopError(
                f"{path}, row {number} has {len(row)} cells, but the header has {len(header)}. "
                "Put quotation marks around a cell that holds the delimiter."
            )
        else:
            rows.append(row + [""] * (len(header) - len(row)))
            numbers.append(number)
            if len(rows) == BLOCK_ROWS:
                blocks.append(_packed(rows, len(header)))
                rows = []
    blocks.append(_packed(rows, len(header)))

    names, columns = list[str](), list[pa.ChunkedArray]()
    for position, name in enumerate(map(str.strip, header)):
        cells = pa.chunked_array([block[position] for block in blocks])
        if name or any(cells.to_pylist()):
            names.append(name or f"column_{position + 1}")
            columns.append(cells)
    names, repeated = numbered_names(names)
    left_out = {
        FileNote.TITLE_ROWS: titles,
        FileNote.EMPTY_ROWS: [number for number in empty if numbers and number < numbers[-1]],
        FileNote.REPEATED_HEADERS: repeats,
    }
    for kind, which in left_out.items():
        kind.tell_if_any(len(which), path=path, row=min(which, default=0))
    return Table(path, pa.table(columns, names), numbers, repeated=repeated)


def _packed(rows: list[Row], width: int) -> list[pa.Array]:
    return [pa.array([row[position] for row in rows], pa.large_string()) for position in range(width)]


def _same(row: Row, header: Row) -> bool:
    # A joined file brings its own byte-order mark.
    return row[1:] == header[1:] and [row[0].removeprefix("\ufeff")] == header[:1]
