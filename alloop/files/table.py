"""The table that a user's file is read into, whatever its format."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.limits import MAX_TEXT
from alloop.wording import fold, listing


@dataclass
class Table:
    """A file's columns, with what is needed to interpret them and to name a row in a message."""

    path: Path
    columns: pa.Table
    row_numbers: Sequence[int | str]  # as an editor or a spreadsheet counts them, or a folder's file names
    row_word: str = "row"
    own_names: bool = False  # whether the columns have alloop's names, and not those in the settings
    # Columns that alloop reads, and so does not keep as extra data.
    used: set[str] = field(default_factory=set)
    headerless: bool = False  # whether the reader named the columns, so the settings' names don't apply
    tokenised: bool = False  # whether the texts were made by joining tokens
    member: str | None = None  # whose answers a doccano export holds, or "" if its name does not say
    tags: str | None = None  # the column of answers that were made from tags
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what a column's numbers mean
    repeated: set[str] = field(default_factory=set)  # folded names that several columns had in the file

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, index: int) -> str:
        """Name a row for a message, as in `data.csv, row 7`."""
        return f"{self.path}, {self.row_word} {self.row_numbers[index]}"

    def has(self, *names: str) -> bool:
        """Return whether the table has all these columns, spelled exactly so, as a program writes them."""
        return set(names) <= set(self.columns.column_names)

    def find(self, name: str) -> str | None:
        """Return the column that is called `name`, ignoring case and spacing, or None if there is none."""
        names: list[str] = self.columns.column_names
        if self.repeated and fold(name) in self.repeated:
            raise AlloopError(f"{self.path} has two columns named {name!r}. Rename one.")
        if name in names:
            return name
        matches = [column for column in names if fold(column) == fold(name)]
        if len(matches) > 1:
            raise AlloopError(f"{self.path}: the columns {listing(matches)} could be {name!r}. Rename one.")
        return matches[0] if matches else None

    def require(self, name: str, way_out: str) -> str:
        """Return the column that is called `name`, or raise an error that ends with the `way_out`."""
        found = self.find(name)
        if not self.columns.column_names:
            raise AlloopError(f"{self.path} is empty. Save or copy it again.")
        if found is None:
            names = [path for column in self.columns.schema for path, _ in leaves(column)]
            raise AlloopError(
                f"{self.path} has no column {name!r}. Its columns are {listing(names, 20)}. {way_out}"
            )
        return found

    def optional(self, chosen: str | None, usual: str) -> str | None:
        """Return the column that a setting has `chosen`. None chooses the `usual` name, and "" no column."""
        if self.own_names:
            return self.find(usual)
        return None if chosen == "" else self.find(usual if self.headerless else chosen or usual)

    def values(self, column: str) -> list[Any]:
        values: list[Any] = self.columns[column].to_pylist()
        return values

    def texts(self, column: str) -> "pd.Series[str]":
        """Return a column as text, with "" for missing cells. A column that is text already is not copied."""
        cells = self.columns[column]
        if pa.types.is_nested(cells.type):
            paths = [path for path, _ in leaves(self.columns.schema.field(column)) if path != column]
            way_out = f"Name one of its fields: {listing(paths)}" if paths else "Name another, or flatten it"
            raise AlloopError(
                f"{self.path}: the column {column!r} holds lists or objects, "
                f"where each row should have one value. {way_out}."
            )
        try:
            if cells.type in (pa.string(), pa.large_string()):
                cells.validate(full=True)
                texts = pd.Series(pd.array(cells.fill_null("") if cells.null_count else cells, "str"))
            else:
                texts = pd.Series(map(as_text, self.values(column)), dtype="str")
        except (UnicodeDecodeError, pa.ArrowInvalid):
            raise AlloopError(f"{self.path}: the column {column!r} holds bytes, not text.") from None
        if len(texts) and (lengths := texts.str.len()).max() > MAX_TEXT:
            index = int((lengths > MAX_TEXT).argmax())
            raise AlloopError(
                f"{self.where(index)}: the column {column!r} has {lengths[index]:,} characters, and alloop "
                f"takes up to {MAX_TEXT:,}. Split the text, or look for a stray quotation mark."
            )
        return texts

    def strings(self, column: str) -> list[str]:
        return self.texts(column).tolist()

    def take(self, column: str) -> "pd.Series[str]":
        """Return a column as text, and mark it as used so that `others` leaves it out."""
        self.used.add(column)
        return self.texts(column)

    def put(self, column: str, cells: pa.Array) -> None:
        """Add a column, or replace the one of that name."""
        if (position := self.columns.schema.get_field_index(column)) < 0:
            self.columns = self.columns.append_column(column, cells)
        else:
            self.columns = self.columns.set_column(position, column, cells)

    def put_texts(self, column: str, cells: Iterable[str | None]) -> None:
        """Add or replace a column of text."""
        self.put(column, pa.array(cells, pa.large_string()))

    def name_numbers(self, column: str) -> None:
        """Replace a column's class numbers with the file's names for them.

        Outside a list, -1 means no label.
        """
        if not (names := dict(enumerate(self.class_names.pop(column, [])))):
            return
        kind, cells = self.columns[column].type, self.values(column)
        if pa.types.is_nested(kind):
            self.put(column, pa.array([cell and [names.get(n, str(n)) for n in cell] for cell in cells]))
        elif pa.types.is_integer(kind):
            self.put_texts(column, ["" if cell == -1 else names.get(cell, as_text(cell)) for cell in cells])

    def others(self) -> pa.Table:
        """Return the columns that alloop has not used, which are kept as the user's extra data."""
        return self.columns.select(
            [n for n, name in enumerate(self.columns.column_names) if name not in self.used]
        )


def numbered_names(names: Sequence[str]) -> tuple[list[str], set[str]]:
    """Make column names unique by adding `_2`, `_3` and so on.

    Also return the names that were repeated. They are ambiguous, so `Table.find` refuses them.
    """
    unique, repeated, taken = dict[str, None](), set[str](), set(names)
    for name in names:
        if name in unique:
            repeated.add(fold(name))
            name = next(each for number in count(2) if (each := f"{name}_{number}") not in taken)
            taken.add(name)
        unique[name] = None
    return list(unique), repeated


def with_user_prefix(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """Put `user_` before each of a user's column names that is `reserved`, as often as makes it unique."""
    renamed, taken = [], {*reserved, *names}
    for name in names:
        if name in reserved:
            while name in taken:
                name = f"user_{name}"
            taken.add(name)
        renamed.append(name)
    return renamed


def leaves(column: pa.Field) -> Iterator[tuple[str, pa.DataType]]:
    """Yield the path and type of each field in a column of objects. Any other column yields itself."""
    if not pa.types.is_struct(column.type):
        yield column.name, column.type
        return
    for inner in column.flatten():
        yield from leaves(inner)


def as_text(value: object) -> str:
    """Convert a cell to text. A missing value becomes an empty string."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case bytes():
            return value.decode()
        case float() if value != value:
            return ""
        case float() if value.is_integer():
            # Whole numbers turn into floats in any column that has a gap.
            return str(int(value))
    return str(value)
