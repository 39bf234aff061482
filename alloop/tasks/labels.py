"""A task's answers: read, shown, voted on and merged.

An answer travels through the loop as a `value`: a string that only its task can read, equal for equal
answers. Any string will do, the empty one included. Only None is no answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import pandas as pd
import pyarrow as pa

from alloop.files.kinds import AnswerKind
from alloop.files.offsets import Span
from alloop.files.table import Table
from alloop.frames import Content, Examples
from alloop.store.log import majority
from alloop.tasks.part import Item, TaskPart

Rearrange = Callable[[pa.Table, list[str]], pa.Table]  # an export, and the classes' names


class Labels(TaskPart, ABC):
    column: ClassVar[str]  # in files, and the name of the form's control
    whole_column: ClassVar[str | None] = None  # in exports, where `column` has only a part of the answer
    kind: ClassVar[AnswerKind]
    is_set: ClassVar[bool] = False  # which can be empty, and says nothing about a class that came later
    typed_nothing: ClassVar[str] = ""  # the answer that there is none, if it can be given
    can_fit_no_class: ClassVar[bool] = False  # where an empty answer cannot say so
    unusable_names: ClassVar[str] = ""  # a pattern for those that a typed answer could not hold
    layouts: ClassVar[Mapping[str, Rearrange]] = {}  # for `export`, besides the usual one

    def prepare(self, table: Table) -> None:
        """Make the content's columns, for a file that has its text in another form."""

    def column_in(self, table: Table) -> str | None:
        return table.optional(self.settings.data.label_column, self.column)

    def are_in(self, table: Table) -> bool:
        return self.column_in(table) is not None

    def rule_out(self, table: Table) -> bool:
        """Whether the file says no to a class outright. A list that leaves one out may just be older."""
        return False

    def cells(self, table: Table, column: str) -> "pd.Series[str]":
        """A column of answers, as `parse` takes them."""
        return table.texts(column)

    def tidy(self, table: Table) -> None:
        """Rewrite cells that other programs write in ways of their own, before they are read."""

    @abstractmethod
    def read(self, table: Table, content: Content) -> list[str | None]:
        """Each row's value. It may add classes."""

    def class_ids(self, named: Sequence[tuple[int, str]], table: Table, column: str) -> dict[str, str]:
        """Return the id for each class's name, which comes with the index of a row that has it.

        A new name becomes a class, unless the setting `labels` lists the classes.
        """
        places = replace(table, row_numbers=[table.row_numbers[row] for row, _ in named])
        return self.classes.read(
            [name for _, name in named], places, column, closed=bool(self.settings.labels)
        )

    @abstractmethod
    def parse(self, typed: str, item: Item) -> str:
        """The value for a cell of a returned batch. Raises `InvalidAnswerError`."""

    @abstractmethod
    def display(self, value: str, item: Item) -> str:
        """As people read and type it. Never blank, since a blank cell is no answer."""

    def display_all(self, values: "pd.Series[str]", items: Content) -> "pd.Series[str]":
        return pd.Series(map(self.display, values, items.to_dict("records")), items.index, dtype="str")

    def shaped(self, values: Iterable[str | None]) -> pa.Array | None:
        """As lists, for all but a sheet. None where an answer is its text everywhere."""
        return None

    def columns(self, items: Examples, *, sheet: bool = False) -> dict[str, pa.Array]:
        """What shows each item's `value` in `labeled.parquet` and in exports."""
        if not sheet and (shaped := self.shaped(items["value"])) is not None:
            return {self.column: shaped}
        return {self.column: pa.array(self.display_all(items["value"], items), pa.large_string())}

    def choices(self) -> list[str]:
        """What a workbook's cell offers."""
        return list(self.classes.names.values())

    @staticmethod
    def classes_of(value: str) -> list[str]:
        return [value]

    @staticmethod
    def pieces(value: str) -> list[str]:
        """What people can agree on one by one. Each is a value too."""
        return [value]

    @staticmethod
    def common(ballot: Sequence[str]) -> str | None:
        """Where an answer has several pieces: those that all of these have, for a reviewer to start from."""
        return None

    @staticmethod
    def spans_of(value: str) -> list[Span]:
        """The characters that a value marks, if it `quotes_text`."""
        return []

    @staticmethod
    def trimmed(value: str, text: str, kept: Collection[Span] = ()) -> str:
        """Without the spaces at the ends of its spans, but for the `kept` ones."""
        return value

    @staticmethod
    def only(value: str, kept: Collection[str], classes: Collection[str]) -> str | None:
        """What a suggestion says of the `kept` classes, if anything. Without classes, all are ""."""
        return value if (value if classes else "") in kept else None

    @property
    def quotes_text(self) -> bool:
        """Whether an answer holds words of its item, which are then counted to the character."""
        return self.kind.control == AnswerKind.SPAN

    @staticmethod
    def agree(first: str, second: str) -> bool:
        """Whether two people's values for one item are the same answer."""
        return first == second

    @staticmethod
    def completed(value: str, earlier: str) -> str:
        """An answer, with what an earlier one said of the classes that it says nothing about."""
        return value

    @classmethod
    def likeness(cls, first: str, second: str) -> float:
        """From 0 to 1, for the annotators' agreement."""
        return float(cls.agree(first, second))

    @classmethod
    def vote(cls, ballot: list[str]) -> tuple[str | None, bool]:
        """The value that these differing ones come to, or None on a tie, and whether it is disputed."""
        return majority(ballot, cls.agree)

    @staticmethod
    def merge(value: str, merged: Mapping[str, str]) -> str:
        """The value once some classes, by id, have been merged into others."""
        return merged.get(value, value)
