"""Reads a `.txt` file, as a table if it has a header and otherwise as an item on each line."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.formats.delimited import find_layout, read_delimited
from alloop.files.formats.grid import names_in
from alloop.files.raw import read_lines
from alloop.files.table import Table
from alloop.notes.files import FileNote


def read_plain_text(path: Path, encoding: str, expected: Collection[str], *, own: bool = False) -> Table:
    layout = find_layout(read_lines(path, encoding), expected, "\t")
    # A header below the first line needs two expected names, since one word such as "text" may be an item.
    if names_in(layout.header, expected) > bool(layout.header_row):
        return read_delimited(path, encoding, expected, own=own)

    every = [line.rstrip("\r\n") for line in read_lines(path, encoding)]
    while every and not every[-1].strip():
        every.pop()
    lines = {number: line for number, line in enumerate(every, 1) if line.strip()}
    if not lines:
        return Table(path, pa.table({}), [])
    if any(line.startswith("__label__") for line in lines.values()):
        raise AlloopError(
            f"{path} is in fastText's format, with labels before the texts. Export it as CSV or JSON Lines, "
            "or make it a table with a first line such as `label,text`."
        )
    if all("\t" in line.strip() or "__label__" in line for line in lines.values()):
        raise AlloopError(
            f"Each line of {path} seems to hold more than a text, but no header names the columns. "
            "Make it a table with a first line such as `label,text`, or name yours with `--text-column`."
        )
    gaps = len(every) - min(lines) + 1 - len(lines)
    if gaps and any(number + 1 in lines for number in lines):
        raise AlloopError(
            f"{path} has empty lines between groups of lines, so an item could be a line or a paragraph. "
            "Delete the empty lines, or put each item in a file of its own and name their folder."
        )
    FileNote.NO_HEADER.tell(path=path)
    FileNote.EMPTY_LINES.tell_if_any(len(every) - len(lines), path=path)
    columns = pa.table({"text": pa.array(lines.values(), pa.large_string())})
    return Table(path, columns, list(lines), "line", headerless=True)
