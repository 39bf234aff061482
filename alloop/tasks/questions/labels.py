"""Reads and writes the answers about a text, which a table has in a column for each question."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.copies import RETURNED, copy_in
from alloop.files.kinds import AnswerKind
from alloop.files.nested import unpacked
from alloop.files.stamps import model_columns
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.frames import Content, Examples, Predictions, confidence_column
from alloop.notes.files import FileNote
from alloop.tasks.classes import SKIP
from alloop.tasks.ner.labels import MarkedLabels
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.questions import voting
from alloop.tasks.questions.asked import wording_of
from alloop.tasks.questions.cells import Cells, as_typed, cells_of, typed_spans, value_from
from alloop.wording import count, fold, listing

LONGEST_REPLY = 400  # characters for each question, so that a model which copies a whole paper is stopped
FEW_ABSENT = 5  # A column with more answers than this missing from their texts may hold something else.


class TableLabels(MarkedLabels):
    column, other_columns = "spans", ()  # the column with every span's offsets, beside those with the words
    kind, typed_nothing, unusable_names = AnswerKind.CELLS, NO_ANSWER, ""
    agree, likeness = staticmethod(voting.agree), staticmethod(voting.likeness)
    vote = staticmethod(voting.vote)
    prompt_task = "Answer each question with words from the text."
    prompt_format = (
        "Reply with one line for each question, in the form `name: answer`, and nothing else. Copy the "
        "shortest words that answer it exactly from the text, with semicolons between several answers. If "
        f"the text does not answer a question, its answer is: {NO_ANSWER}"
    )

    @property
    def questions(self) -> dict[str, str]:
        """Each question's name by its id, in the order of the settings."""
        return {each: self.classes.names[each] for each in wording_of(self.settings, self.classes)}

    # Reading

    def columns_in(self, table: Table) -> list[str]:
        return list(self._question_columns(table).values()) or super().columns_in(table)

    def _question_columns(self, table: Table) -> dict[str, str]:
        """Find each question's column, which is headed by its name, a former name or its wording."""
        if model_columns(table):  # Those columns hold the model's answers.
            return {}
        by_wording = {fold(words): each for each, words in wording_of(self.settings, self.classes).items()}
        columns: dict[str, str] = {}
        for name in table.columns.column_names:
            question = self.classes.find(name) or by_wording.get(fold(name))
            if question and columns.setdefault(question, table.require(name, "")) != name:
                raise AlloopError(
                    f"{table.path}: both {listing([columns[question], name])} could hold the answers to "
                    f"{self.classes.names[question]!r}. Rename or delete one."
                )
        return columns

    def column_in(self, table: Table) -> str | None:
        """Return the column that lists each row's spans, or None if the questions have columns."""
        return None if self._question_columns(table) else super().column_in(table)

    def are_in(self, table: Table) -> bool:
        return bool(self.columns_in(table))

    def rule_out(self, table: Table) -> bool:
        return self.column_in(table) is None

    def read(self, table: Table, content: Content) -> list[str | None]:
        columns = self._question_columns(table)
        if not columns or (self.settings.data.label_column == "" and not table.own_names):
            return super().read(table, content)
        if offsets := table.optional(None, self.column):  # People edit the words, so those count.
            table.used.add(offsets)
        items = content.filter(["text", RETURNED]).to_dict("records")
        rows: list[Cells] = [{} for _ in items]
        for question, column in columns.items():
            self._read_column(table, column, question, items, rows)
        if partial := [row for row, cells in enumerate(rows) if 0 < len(cells) < len(columns)]:
            blank = sum(len(columns) - len(rows[row]) for row in partial)
            FileNote.OPEN_CELLS.tell(n=blank, texts=len(partial), first=table.where(partial[0]))
        return [value_from(cells, self.classes.names) if cells else None for cells in rows]

    def _read_column(
        self, table: Table, column: str, question: str, items: Sequence[Item], rows: list[Cells]
    ) -> None:
        """Put a column's answers into the `rows`. One that is not in its text leaves the cell open."""
        typed, absent = self.cells(table, column).tolist(), []
        filled = [row for row, cell in enumerate(typed) if cell.strip() and items[row]["text"].strip()]
        for row in filled:
            try:
                rows[row][question] = typed_spans(typed[row], items[row]["text"], copy_in(items[row]))
            except InvalidAnswerError:
                absent.append(row)
        if not absent:
            table.used.add(column)
        elif len(absent) > max(FEW_ABSENT, sum(bool(cells.get(question)) for cells in rows)):
            raise AlloopError(
                f"{table.where(absent[0])}: {typed[absent[0]]!r}, in the column {column!r}, is not in the "
                f"row's text, and neither are {count(len(absent) - 1, 'other cell')} of that column. An "
                f"answer is words from the text, or `{NO_ANSWER}`. If the column holds something else, "
                "rename it or the question."
            )
        else:  # The column stays among the user's own, so that what they typed is not lost.
            example, first = typed[absent[0]], table.where(absent[0])
            FileNote.CELLS_ABSENT.tell(n=len(absent), column=column, example=example, first=first)

    @property
    def typed_columns(self) -> list[str]:
        return list(self.questions.values())

    def typed_rows(self, table: Table, way_out: str) -> list[str]:
        """Gather each row's cells into a JSON object. A batch from before a new question lacks its column."""
        if not (columns := self._question_columns(table)):
            table.require(self.typed_columns[0], way_out)
        typed = {self.classes.names[each]: self.cells(table, column) for each, column in columns.items()}
        return [*map(_gathered, pd.DataFrame(typed).to_dict("records"))]

    def is_unfinished(self, typed: str) -> bool:
        return typed.startswith("{") and not all(map(str.strip, json.loads(typed).values()))

    def parse(self, typed: str, item: Item) -> str:
        listed = unpacked(typed)
        if isinstance(listed, list):
            return super().parse(typed, item)
        if isinstance(listed, dict):
            named = {
                name: as_json(c) if isinstance(c, list | dict) else as_text(c) for name, c in listed.items()
            }
        else:
            named = dict.fromkeys(self.typed_columns, NO_ANSWER) | self._named_cells(typed)
        cells = {}
        for name, cell in named.items():
            question = self.classes.require(as_text(name))
            try:
                cells[question] = typed_spans(
                    cell if cell.strip() else NO_ANSWER, item["text"], copy_in(item)
                )
            except InvalidAnswerError as error:
                raise InvalidAnswerError(f"Under {name!r}, {error}") from None
        return value_from(cells, self.classes.names)

    def _named_cells(self, typed: str) -> dict[str, str]:
        """Split `date: tomorrow | time: 7pm`, which may also have a line for each question."""
        if fold(typed).rstrip(".") == fold(NO_ANSWER):
            return {}
        names = "|".join(map(re.escape, [*self.classes.names.values(), *self.classes.history.former]))
        before, *rest = re.split(rf"(?i)(?:^|[|\n])\s*({names})\s*:", typed)
        if before.strip() or not rest:
            raise InvalidAnswerError(
                f"{typed[:60]!r} does not begin with a question's name. Write it as "
                f"`{self.typed_columns[0]}: words`, or type `{NO_ANSWER}`."
            )
        return dict(zip(rest[::2], rest[1::2], strict=True))

    def as_stored(self, value: str, text: str, earlier: Sequence[str]) -> str:
        """Give each cell the spans of an `earlier` answer with the same words, which a sheet cannot show."""
        cells = cells_of(super().as_stored(value, text, earlier), self.classes.names)
        former = [cells_of(each, self.classes.names) for each in earlier]
        for question, spans in cells.items():
            known = (each[question] for each in former if question in each)
            words = as_typed(spans, text)
            cells[question] = next((each for each in known if as_typed(each, text) == words), spans)
        return value_from(cells, self.classes.names)

    # Writing

    def _typed_cells(self, value: str, text: str) -> dict[str, str]:
        """Return the words of each cell that is not open, by its question's name."""
        cells = cells_of(value, self.questions)
        return {self.classes.names[each]: as_typed(spans, text) for each, spans in cells.items()}

    def display(self, value: str, item: Item) -> str:
        cells = self._typed_cells(value, item["text"])
        return (
            " | ".join(f"{name}: {words}" for name, words in cells.items() if words != NO_ANSWER) or NO_ANSWER
        )

    def as_reply(self, value: str, item: Item) -> str:
        return "\n".join(f"{name}: {words}" for name, words in self._typed_cells(value, item["text"]).items())

    def longest_reply(self, item: Item) -> str:
        return "\n".join(f"{name}: {item['text'][:LONGEST_REPLY]}{NO_ANSWER}" for name in self.typed_columns)

    def choices(self) -> list[str]:
        return [NO_ANSWER]

    def _words(self, values: "pd.Series[str]", items: Content) -> dict[str, list[str | None]]:
        """Return a column of words for each question. An open cell is None."""
        rows = [*map(self._typed_cells, values.tolist(), items["text"].tolist())]
        return {name: [row.get(name) for row in rows] for name in self.typed_columns}

    def columns(self, items: Examples, *, sheet: bool = False) -> dict[str, pa.Array]:
        words = self._words(items["value"], items)
        columns = {name: pa.array(cells, pa.large_string()) for name, cells in words.items()}
        return columns if sheet else columns | {self.column: self.shaped(items["value"])}

    def spread(self, values: "pd.Series[str]", predicted: Predictions, items: Content) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for (question, name), words in zip(
            self.questions.items(), self._words(values, items).values(), strict=True
        ):
            columns[name] = pd.array(words, "str")
            columns[f"{name}_confidence"] = predicted.get(confidence_column(question), float("nan"))
        return pd.DataFrame(columns, items.index)


def _gathered(cells: dict[Any, str]) -> str:
    said = set(map(fold, cells.values()))
    return SKIP if SKIP in said else json.dumps(cells) if any(said) else ""
