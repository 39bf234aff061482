"""The base classes for the tasks whose answer is a set, either of classes or of entities."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.copies import RETURNED
from alloop.files.nested import unpacked
from alloop.files.stamps import model_columns
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.frames import Content, Examples
from alloop.notes.files import FileNote
from alloop.results import MistakeKind
from alloop.tasks.base import Task
from alloop.tasks.combinations import WORD_MODEL
from alloop.tasks.labels import Labels
from alloop.tasks.metric import Counts, Metric, Mistake
from alloop.tasks.part import Item
from alloop.tasks.set_values import class_of, comparable_parts, joined, parts_of, tallies, unknown_of
from alloop.wording import fold

NONE = "(none)"
NOT_ASKED = "not_asked"  # the exported column that lists the classes added after an answer was given
LONG_RUN = 20  # the fewest empty lists at a file's end that can count as unlabeled rows


class SetLabels(Labels):
    """Labels that are sets of parts. `set_values` describes their values."""

    is_set, typed_nothing = True, NONE
    unusable_names = r"(?i).*;.*|\(none\)"
    other_columns: ClassVar[tuple[str, ...]]  # the columns in which other programs put the answer
    part_type: ClassVar[pa.DataType]  # the Arrow type of what `shaped_part` returns

    @abstractmethod
    def parts(self, cell: str, item: Item) -> list[tuple[str, str]]:
        """Parse a cell, and return a prefix and a class's name for each of its parts.

        The prefix comes before the class's id in the value. It is `start:end:` for an entity and "" for a
        class.
        """

    @abstractmethod
    def shaped_part(self, part: str) -> Any:
        """Return one part of a value as an element of an exported list."""

    def column_in(self, table: Table) -> str | None:
        chosen = self.settings.data.label_column
        # In alloop's own files, a column such as `tags` is one of the user's other columns.
        is_own = table.own_names or model_columns(table)
        usual = [] if chosen is not None or is_own else map(table.find, self.other_columns)
        return table.optional(chosen, self.column) or next(filter(None, usual), None)

    def cells(self, table: Table, column: str) -> "pd.Series[str]":
        if not pa.types.is_nested(table.columns[column].type):
            return table.texts(column)
        return pd.Series(
            ["" if cell is None else as_json(cell) for cell in table.values(column)], dtype="str"
        )

    def read(self, table: Table, content: Content) -> list[str | None]:
        if (column := self.column_in(table)) is None:
            return [None] * len(table)
        table.used.add(column)
        cells, found = self.cells(table, column).tolist(), []
        items = content.filter(["text", RETURNED]).to_dict("records")
        for row, (cell, item) in enumerate(zip(cells, items, strict=True)):
            try:
                found.append(self.parts(cell, item) if cell.strip() and item["text"].strip() else None)
            except InvalidAnswerError as error:
                raise AlloopError(f"{table.where(row)}: {error}") from None
        # What an empty list from doccano means depends on the other members' files, so it is not judged here.
        by_user = not (table.own_names or table.tags) and table.member is None
        if by_user and (unreached := unreached_rows(cells)):
            found[-unreached:] = [None] * unreached
            FileNote.UNREACHED_ROWS.tell(n=unreached, path=table.path)
        elif by_user and 2 * (empty := cells.count("[]")) > len(cells):
            FileNote.EMPTY_LISTS.tell(n=empty, path=table.path)
        unknown: list[list[str]] = [[]] * len(table)
        if other := table.find(NOT_ASKED):
            table.used.add(other)
            unknown = [names_in_cell(cell) for cell in self.cells(table, other)]
        return self.values(found, unknown, table, column)

    def values(
        self,
        found: Sequence[list[tuple[str, str]] | None],
        unknown: Sequence[list[str]],
        table: Table,
        column: str,
    ) -> list[str | None]:
        """Build each row's value from its `parts` and the names of the classes that it says nothing about."""
        named = [
            (row, name)
            for row, parts in enumerate(found)
            if parts is not None
            for name in [*(name for _, name in parts), *unknown[row]]
        ]
        ids = self.classes.read(named, table, column)
        return [
            None
            if parts is None
            else joined((place + ids[name] for place, name in parts), map(ids.__getitem__, names))
            for parts, names in zip(found, unknown, strict=True)
        ]

    def parse(self, typed: str, item: Item) -> str:
        return joined(place + self.classes.require(name) for place, name in self.parts(typed, item))

    def shaped(self, values: Iterable[str | None]) -> pa.Array:
        lists = [[*map(self.shaped_part, parts_of(v))] if isinstance(v, str) else None for v in values]
        return pa.array(lists, pa.list_(self.part_type))

    def columns(self, items: Examples, *, sheet: bool = False) -> dict[str, pa.Array]:
        names = [
            [self.classes.names[each] for each in sorted(unknown_of(value), key=int)]
            for value in items["value"]
        ]
        unknown = pa.array([*map("; ".join, names)] if sheet else names)
        return super().columns(items, sheet=sheet) | ({NOT_ASKED: unknown} if any(names) else {})

    @staticmethod
    def classes_of(value: str) -> list[str]:
        return [*map(class_of, parts_of(value))]

    pieces = staticmethod(parts_of)

    @staticmethod
    def common(ballot: Sequence[str]) -> str | None:
        return joined(set.intersection(*(set(parts_of(value)) for value in ballot))) if ballot else None

    @staticmethod
    def agree(first: str, second: str) -> bool:
        return parts_of(first) == parts_of(second)

    @staticmethod
    def completed(value: str, earlier: str) -> str:
        unknown = unknown_of(value)
        kept = [part for part in parts_of(earlier) if class_of(part) in unknown]
        return joined([*parts_of(value), *kept], unknown & unknown_of(earlier))

    @classmethod
    def likeness(cls, first: str, second: str) -> float:
        one, other = set(parts_of(first)), set(parts_of(second))
        return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0

    @classmethod
    def vote(cls, ballot: list[str]) -> tuple[str | None, bool]:
        """Keep each part that more than half of the annotators who knew its class gave.

        A tie on any part leaves the item without a label.
        """
        votes = Counter(part for value in ballot for part in parts_of(value))
        unknown = [*map(unknown_of, ballot)]
        unaware = Counter(class_id for each in unknown for class_id in each)
        against = {part: len(ballot) - unaware[class_of(part)] - votes[part] for part in votes}
        won = joined((part for part in votes if votes[part] > against[part]), set.intersection(*unknown))
        # If everyone marked something and no part won, "none" would be an answer that nobody gave.
        at_odds = not parts_of(won) and all(map(parts_of, ballot))
        tied = at_odds or any(votes[part] == against[part] for part in votes)
        return None if tied else won, any(against.values())

    @staticmethod
    def merge(value: str, merged: Mapping[str, str]) -> str:
        split = (part.rpartition(":") for part in parts_of(value))
        parts = [place + colon + merged.get(class_id, class_id) for place, colon, class_id in split]
        return joined(parts, (merged.get(class_id, class_id) for class_id in unknown_of(value)))


def unreached_rows(cells: list[str]) -> int:
    """Return how many rows at the end of a file nobody has labelled yet.

    Some programs write such rows as empty lists. A final run of empty lists counts if it is long, and is very
    unlikely given the share of empty lists before it.
    """
    run = len([*takewhile("[]".__eq__, reversed(cells))])
    chance = cells[: len(cells) - run].count("[]") / max(1, len(cells) - run)
    return run if run >= max(LONG_RUN, len(cells) / 2) and chance**run < 0.001 else 0


def names_in_cell(cell: str) -> list[str]:
    """Return the class names in a cell that holds a list, or names with `;` between them."""
    listed = unpacked(cell)
    names = map(as_text, listed) if isinstance(listed, list) else cell.split(";")
    return [name.strip() for name in names if fold(name) not in ("", NONE)]


class SetF1(Metric):
    """F1 over the parts that match exactly.

    A predicted part is ignored if the label says nothing about its class.
    """

    name = "micro_f1"
    noun: ClassVar[str] = "labels"  # what messages call the parts

    def tallies(self, predicted: Sequence[str], items: Examples) -> NDArray[np.float64]:
        """Count the matching, predicted and gold parts, in an array of shape (3, items, classes)."""
        return tallies(self.classes.names, predicted, items["value"].tolist())

    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        return Counts.f1(*self.tallies(predicted, items).sum(2))

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        counted = self.tallies(predicted, items)
        return {self.name: Counts.f1(*counted.sum(2)), "macro_f1": Counts.f1(*counted)}

    def right(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        return self.counts(predicted, items).each() >= (self.settings.route.min_f1 or 1) - 1e-9

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        pairs = map(comparable_parts, predicted, items["value"].tolist())
        return [self._mistakes_among(sorted(gold - said), sorted(said - gold)) for said, gold in pairs]

    def _mistakes_among(self, missed: list[str], added: list[str]) -> list[Mistake]:
        """Name the mistakes of an answer that lacks the `missed` parts and has the `added` ones."""
        return [
            *(Mistake(MistakeKind.MISSED, right=part) for part in missed),
            *(Mistake(MistakeKind.ADDED, said=part) for part in added),
        ]

    @property
    def meaning_of_right(self) -> str:
        least = self.settings.route.min_f1
        match = f"have an F1 of at least {least:g} against" if least else "are exactly"
        return f"An item is right if its {self.noun} {match} a person's (`min_f1` in alloop.toml)."


class SetTask(Task):
    """A task whose answer is a set, and whose model is a network over each text's words."""

    provides = ("words",)
    conflicts = WORD_MODEL
