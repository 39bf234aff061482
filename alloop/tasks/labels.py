"""The base class for how a task reads, shows, votes on and merges its answers.

The loop carries an answer as a `value`, which is a string that only its task can interpret. Equal answers
must have equal values. Any string is allowed, even the empty one. None means that there is no answer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest
from typing import ClassVar

import pandas as pd
import pyarrow as pa

from alloop.files.kinds import AnswerKind
from alloop.files.offsets import Span
from alloop.files.table import Table
from alloop.frames import Content, Examples, Predictions
from alloop.store.log import UNKNOWN, majority
from alloop.tasks.part import Item, TaskPart

MOST_NAMED = 20  # A reply is not expected to name more classes than this.

Rearrange = Callable[[pa.Table, list[str]], pa.Table]  # takes an export and the classes' names


class Labels(TaskPart, ABC):
    """Converts a task's answers between values and what people read and write in files.

    A subclass sets `column` and `kind`, and implements `read`, `parse` and `display`. The defaults of the
    other methods suit a task whose value is the id of one class.
    """

    column: ClassVar[str]  # the name of the answer's column in files, and of its control in the form
    # The exported column with the whole answer, if `column` holds only a part of it.
    whole_column: ClassVar[str | None] = None
    kind: ClassVar[AnswerKind]
    # Whether an answer is a set. A set can be empty, and says nothing about a class that was added later.
    is_set: ClassVar[bool] = False
    typed_nothing: ClassVar[str] = ""  # what people type to say that nothing applies, if they can say so
    can_fit_no_class: ClassVar[bool] = False  # whether annotators may answer "(no class)"
    # A regular expression for the class names that would be ambiguous in a typed answer.
    unusable_names: ClassVar[str] = ""
    layouts: ClassVar[Mapping[str, Rearrange]] = {}  # the other layouts that `export` offers, by name
    # What a prompt asks a language model to do, and how it asks for the reply, which `parse` must accept.
    prompt_task: ClassVar[str] = "Label the item."
    prompt_format: ClassVar[str] = "Reply with the label alone, written as in any earlier replies."

    def prepare(self, table: Table) -> None:
        """Add the content columns to a file that holds its text in another form, such as tokens."""

    def column_in(self, table: Table) -> str | None:
        """Return the name of the file's column of answers, or None if it has none."""
        return table.optional(self.settings.data.label_column, self.column)

    def columns_in(self, table: Table) -> list[str]:
        """Return the file's columns in which people type answers."""
        return list(filter(None, [self.column_in(table)]))

    def are_in(self, table: Table) -> bool:
        """Return whether the file holds answers, in any layout that `read` accepts."""
        return self.column_in(table) is not None

    def rule_out(self, table: Table) -> bool:
        """Return whether the file says explicitly which classes do not apply, as 0/1 columns do.

        A list of classes does not, because it may have been written before a class was added.
        """
        return False

    def cells(self, table: Table, column: str) -> "pd.Series[str]":
        """Return a column of answers as the strings that `parse` takes."""
        return table.texts(column)

    @property
    def typed_columns(self) -> list[str]:
        """The columns that annotators fill in, in a batch's file."""
        return [self.column]

    @property
    def column_name(self) -> str:
        """What a message calls the column in which people give an answer."""
        return f"`{self.column}`"

    def typed_already(self, ballot: Sequence[str], item: Item) -> dict[str, str]:
        """Return the `typed_columns` that a review's file has filled in, from people's answers so far."""
        return {}

    def typed_rows(self, table: Table, way_out: str) -> list[str]:
        """Return each row of a returned batch as the string that `parse` takes, or "" if it is unanswered.

        If the batch has lost its `typed_columns`, raise an error that ends with the `way_out`.
        """
        return self.cells(table, table.require(self.column, way_out)).tolist()

    def is_unfinished(self, typed: str) -> bool:
        """Return whether one of the `typed_rows` has only some of its columns filled in."""
        return False

    def without_column(self, table: Table) -> list[str]:
        """Where each class has one of the `typed_columns`, return the ids of those that a batch lacks."""
        return []

    def tidy(self, table: Table) -> None:
        """Rewrite, in place and before `read`, the answers that other programs write in their own ways."""

    @abstractmethod
    def read(self, table: Table, content: Content) -> list[str | None]:
        """Return the value of each row of a user's file, with None for a row that has no answer.

        This may add classes to the project. It raises `AlloopError` for an answer that cannot be read.
        """

    @abstractmethod
    def parse(self, typed: str, item: Item) -> str:
        """Return the value of an answer that a person typed. Raise `InvalidAnswerError` if it is invalid."""

    @abstractmethod
    def display(self, value: str, item: Item) -> str:
        """Return a value as people read and type it. It is never blank, since that means no answer."""

    def display_all(self, values: "pd.Series[str]", items: Content) -> "pd.Series[str]":
        """Apply `display` to each value and its item."""
        return pd.Series(map(self.display, values, items.to_dict("records")), items.index, dtype="str")

    def as_reply(self, value: str, item: Item) -> str:
        """Return a value in the form that `prompt_format` asks a language model for."""
        return self.display(value, item)

    def longest_reply(self, item: Item) -> str:
        """Return a text that is at least as long as a sensible reply about this item."""
        if self.quotes_text:
            return str(item[self.content_columns[-1]]) + self.typed_nothing
        return "; ".join(nlargest(MOST_NAMED, self.classes.names.values(), key=len)) + self.typed_nothing

    def shaped(self, values: Iterable[str | None]) -> pa.Array | None:
        """Return the values as an array of lists, for the file formats that can hold those.

        Return None if this task's answers are written as text in every format.
        """
        return None

    def columns(self, items: Examples, *, sheet: bool = False) -> dict[str, pa.Array]:
        """Return the columns that show each item's `value` in `labeled.parquet` and in exports.

        `sheet` says that the file is a CSV file or a workbook, whose cells cannot hold lists.
        """
        if not sheet and (shaped := self.shaped(items["value"])) is not None:
            return {self.column: shaped}
        return {self.column: pa.array(self.display_all(items["value"], items), pa.large_string())}

    def spread(self, values: "pd.Series[str]", predicted: Predictions, items: Content) -> pd.DataFrame:
        """Return the further columns that show the `predicted` values, indexed like the `items`."""
        return items[[]]

    def choices(self) -> list[str]:
        """Return the answers that a workbook offers in its drop-down list."""
        return list(self.classes.names.values())

    @staticmethod
    def classes_of(value: str) -> list[str]:
        """Return the ids of the classes that a value uses."""
        return [value]

    @staticmethod
    def pieces(value: str) -> list[str]:
        """Split a value into the pieces that annotators can agree on separately. Each is a value too."""
        return [value]

    @staticmethod
    def common(ballot: Sequence[str]) -> str | None:
        """Return the pieces that all these answers share, as a value for a reviewer to start from.

        Return None if this task's answers have only one piece.
        """
        return None

    @staticmethod
    def spans_of(value: str) -> list[Span]:
        """Return the spans of the item's text that a value marks."""
        return []

    def as_stored(self, value: str, text: str, earlier: Sequence[str]) -> str:
        """Return a file's value in the form to log, so that one which repeats an `earlier` value equals it.

        This is called only where an answer is a set of spans. The item's present label comes first.
        """
        return value

    def as_pulled(
        self, value: str, text: str, earlier: Sequence[str], first: Iterable[str]
    ) -> tuple[str, int | None]:
        """Return a batch's value in the form to log, and the log's `form` if the row shows what was asked.

        Neither may change when a class is added, or the same file would bring new answers. `first` has the
        ids of the classes that the project began with.
        """
        return value, None

    def display_known(self, value: str, item: Item) -> str:
        """Write a value as `display` does, but without a table's open cells."""
        return self.display(value, item)

    def edits(self, value: str, former: Sequence[str]) -> str | None:
        """Return what a value says that none of an item's `former` labels said, or else None."""
        said = value.partition(UNKNOWN)[0]
        return None if any(each.partition(UNKNOWN)[0] == said for each in former) else value

    @staticmethod
    def alternatives(value: str) -> list[str]:
        """Split a value that allows several answers, of which a prediction gives only one."""
        return [value]

    @classmethod
    def cropped(cls, value: str, text: str, window: Span) -> str | None:
        """Return the value for a `window` of the item's last `text`, as a shortened example shows it.

        Return None if the window does not show enough. A task whose values mark spans moves them here.
        """
        return None if window[0] or any(end > window[1] for _, end in cls.spans_of(value)) else value

    @property
    def quotes_text(self) -> bool:
        """Whether an answer marks characters of its item's text, which must therefore be kept exactly."""
        return self.kind.control == AnswerKind.SPAN

    @staticmethod
    def agree(first: str, second: str) -> bool:
        """Return whether two people's values for one item count as the same answer."""
        return first == second

    @staticmethod
    def undisputed(ballot: Sequence[str]) -> str | None:
        """Return the cells of a table that all these answers agree on. Other tasks have no cells."""
        return None

    @staticmethod
    def completed(value: str, earlier: str) -> str:
        """Fill in the classes that `value` says nothing about from an `earlier` answer to the item."""
        return value

    @classmethod
    def repeats(cls, value: str, earlier: str) -> bool:
        """Return whether a value says nothing but what an `earlier` one says."""
        return cls.completed(value, earlier) == cls.completed(earlier, earlier)

    @classmethod
    def likeness(cls, first: str, second: str) -> float:
        """Return how similar two answers are, from 0 to 1. Annotators' agreement is measured with it."""
        return float(cls.agree(first, second))

    @classmethod
    def vote(cls, ballot: list[str]) -> tuple[str | None, bool]:
        """Return the label for an item's differing answers, and whether it is disputed. A tie gives None."""
        return majority(ballot, cls.agree)

    @staticmethod
    def settled(ballot: list[str]) -> str | None:
        """Return what a tied vote has decided all the same, for a correction of the rest to keep."""
        return None

    @staticmethod
    def merge(value: str, merged: Mapping[str, str]) -> str:
        """Return the value after classes were merged. `merged` maps each old id to the one that took it."""
        return merged.get(value, value)
