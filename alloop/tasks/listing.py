"""A table for the report. A task says what is in it, and the report how it looks."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Mark = Literal["", "right", "wrong", "both"]


@dataclass(frozen=True)
class Passage:
    """Text with some stretches marked."""

    pieces: list[tuple[str, Mark]]


Cell = str | int | float | Passage | None  # a float is a share from 0 to 1


@dataclass(frozen=True)
class Listing:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    quoting: Collection[str] = ()  # the columns that hold items' text, which `--no-text` leaves out
    caption: str = ""

    def without_text(self) -> "Listing | None":
        kept = [index for index, name in enumerate(self.columns) if name not in self.quoting]
        rows = [[row[index] for index in kept] for row in self.rows]
        columns = [self.columns[index] for index in kept]
        return Listing(self.title, columns, rows, caption=self.caption) if len(kept) > 1 else None
