"""Reads and writes labels of one class each. A label's value is the class's id."""

import pandas as pd

from alloop.files.kinds import AnswerKind
from alloop.files.label_cells import one_class_each
from alloop.files.stamps import is_export
from alloop.files.table import Table
from alloop.frames import Content
from alloop.store.log import NO_CLASS
from alloop.tasks.classes import NO_CLASS_NAME
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item

SEVERAL = "To keep several labels for a text, make a project with `--task multilabel`."


class ClassLabels(Labels):
    column = "label"
    kind = AnswerKind.CHOICES
    can_fit_no_class = True
    prompt_task = "Choose the one class that fits the item best."
    prompt_format = "Reply with the name of the class, and nothing else."

    def tidy(self, table: Table) -> None:
        column, classes = self.column_in(table), self.classes
        # Folder names are taken as classes unchanged, and so are the labels of an export that starts a
        # project.
        if column and not table.headerless and (classes.names or not is_export(table)):
            one_class_each(
                table, column, lambda name: bool(classes.find(name)), closed=classes.closed, or_else=SEVERAL
            )

    def read(self, table: Table, content: Content) -> list[str | None]:
        if (column := self.column_in(table)) is None:
            return [None] * len(table)
        typed = table.take(column).tolist()
        ids = self.classes.read([(row, name) for row, name in enumerate(typed) if name], table, column)
        return [*map(ids.get, typed)]

    def parse(self, typed: str, item: Item) -> str:
        return self.classes.answer(typed)

    def display(self, value: str, item: Item) -> str:
        return NO_CLASS_NAME if value == NO_CLASS else self.classes.names[value]

    def display_all(self, values: "pd.Series[str]", items: Content) -> "pd.Series[str]":
        """Display each value without building a row for each item, which is slow for a large pool."""
        return pd.Series([self.display(value, {}) for value in values.tolist()], items.index, dtype="str")

    def longest_reply(self, item: Item) -> str:
        return max(self.classes.names.values(), key=lambda name: len(name.encode()))

    def choices(self) -> list[str]:
        return list(dict.fromkeys([*super().choices(), NO_CLASS_NAME]))
