"""The contents of a table in the report. The report decides how the table looks."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from alloop.files.offsets import Span
from alloop.nouns import counted, worded

Mark = Literal["", "right", "wrong", "both"]
AROUND = 120  # characters shown on each side of a span
MARKS: dict[tuple[bool, bool], Mark] = {
    (False, False): "",
    (True, False): "right",
    (False, True): "wrong",
    (True, True): "both",
}


@dataclass(frozen=True)
class Passage:
    """A text in pieces, each marked as part of the label, of the prediction, of both or of neither."""

    pieces: list[tuple[str, Mark]]


Cell = str | int | float | Passage | None  # a float is a share from 0 to 1


@dataclass(frozen=True)
class Listing:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    quoting: Collection[str] = ()  # the columns that hold items' text, which only `--text` shows
    caption: str = ""

    def worded(self) -> "Listing":
        """Return the table with the task's own nouns. The title is left alone, as it may name a source."""
        return replace(self, columns=[*map(counted, self.columns)], caption=worded(self.caption))

    def without_text(self) -> "Listing | None":
        """Return the table without the columns that quote items, or None if that leaves too little.

        A table with an `id` column gives None, because an id is often a name, an address or a title.
        """
        if "id" in self.columns:
            return None
        kept = [index for index, name in enumerate(self.columns) if name not in self.quoting]
        rows = [[row[index] for index in kept] for row in self.rows]
        columns = [self.columns[index] for index in kept]
        return Listing(self.title, columns, rows, caption=self.caption) if len(kept) > 1 else None


def excerpt(context: str, span: Span) -> Span:
    """Widen a span by up to `AROUND` characters on each side, without cutting a word in two."""
    start, end = max(0, span[0] - AROUND), min(len(context), span[1] + AROUND)
    if start and (gap := context.find(" ", start - 1, span[0])) >= 0:
        start = gap + 1
    if end < len(context) and (gap := context.rfind(" ", span[1], end + 1)) >= 0:
        end = gap
    return start, end


def marked(context: str, right: list[Span], said: list[Span]) -> Passage:
    """Return excerpts of the context that show the `right` spans and those that the model `said`."""
    near = [excerpt(context, span) for span in right + said]
    borders = sorted({0, len(context), *(at for span in right + said + near for at in span)})
    pieces: list[tuple[str, Mark]] = []
    for start, end in pairwise(borders):
        shown, is_right, is_said = (
            any(first <= start < last for first, last in spans) for spans in (near, right, said)
        )
        pieces.append((context[start:end] if shown else " … ", MARKS[is_right, is_said]))
    return Passage(pieces)
