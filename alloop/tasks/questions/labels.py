"""Reads and writes the answers about a text, which a table has in a column for each question."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.copies import RETURNED, copy_in
from alloop.files.kinds import AnswerKind
from alloop.files.nested import is_span, unpacked
from alloop.files.offsets import Span
from alloop.files.stamps import is_batch, model_columns
from alloop.files.table import Table, as_text
from alloop.files.values import as_json
from alloop.frames import LABEL_SO_FAR, Content, Examples, Predictions, confidence_column
from alloop.notes.delivery import DeliveryNote
from alloop.notes.files import FileNote
from alloop.tasks.classes import SKIP
from alloop.tasks.ner.labels import MarkedLabels
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.questions import voting
from alloop.tasks.questions.answer_columns import AnswerColumns
from alloop.tasks.questions.asked import wording_of
from alloop.tasks.questions.cells import (
    OPEN,
    Cells,
    as_typed,
    cells_of,
    is_blank,
    says_nothing,
    typed_spans,
    value_from,
    with_known_spans,
    wordings,
)
from alloop.tasks.questions.columns import question_columns, refuse_predicted
from alloop.tasks.set_values import unknown_of
from alloop.wording import fold, nearest

LONGEST_REPLY = 400  # characters for each question, so that a model which copies a whole paper is stopped


class TableLabels(MarkedLabels):
    column, other_columns = "spans", ()  # the column with every span's offsets, beside those with the words
    kind, typed_nothing, unusable_names = AnswerKind.CELLS, NO_ANSWER, ""
    agree, likeness = staticmethod(voting.agree), staticmethod(voting.likeness)
    vote, settled = staticmethod(voting.vote), staticmethod(voting.settled)
    common = staticmethod(voting.common)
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

    def _cells(self, value: str) -> Cells:
        return cells_of(value, self.classes.names)

    # Finding the answers in a file

    def columns_in(self, table: Table) -> list[str]:
        return list(self._answer_columns(table).values()) or super().columns_in(table)

    def _question_columns(self, table: Table) -> dict[str, str]:
        wording, shown = wording_of(self.settings, self.classes), self.settings.annotation.show_columns
        return question_columns(table, self.classes, wording, shown)

    def _answer_columns(self, table: Table) -> dict[str, str]:
        """Return the questions' columns, unless `label_column` says that the answers are elsewhere."""
        chosen = None if table.own_names else self.settings.data.label_column
        if chosen == "":
            return {}
        if not (chosen and (column := table.find(chosen))) or model_columns(table):
            return self._question_columns(table)
        if column in (columns := self._question_columns(table)).values():
            return columns
        # With one question, that column may simply have its answers.
        [first, *others], cells = self.classes.names, self.cells(table, column)
        return {} if others or any(map(_lists_spans, cells)) else {first: column}

    def column_in(self, table: Table) -> str | None:
        """Return the column that has all of a row's answers, or None if the questions have columns."""
        return None if self._answer_columns(table) else super().column_in(table)

    def are_in(self, table: Table) -> bool:
        return bool(self.columns_in(table))

    def rule_out(self, table: Table) -> bool:
        return self.column_in(table) is None

    def tidy(self, table: Table) -> None:
        refuse_predicted(table, self._answer_columns(table).values())

    # Reading a user's table

    def read(self, table: Table, content: Content) -> list[str | None]:
        items = content.filter(["text", RETURNED, LABEL_SO_FAR]).to_dict("records")
        if not (columns := self._answer_columns(table)):
            return self._read_one_column(table, content, items)
        answers = AnswerColumns(table, items, self._exact_cells(table, items))
        for question, column in columns.items():
            answers.read(question, column, self.cells(table, column).tolist())
        # In an export or a list of corrections, a blank only leaves a cell as it is.
        if not (table.own_names or content.filter(["labels_only"]).any(axis=None)):
            answers.drop_unreached()
            answers.tell_blanks()
            missing = [name for each, name in self.questions.items() if each not in columns]
            if missing and any(answers.rows) and not is_batch(table):
                FileNote.QUESTIONS_WITHOUT_COLUMN.tell(path=table.path, names=missing)
        return [value_from(cells, self.classes.names) if cells else None for cells in answers.rows]

    def _read_one_column(self, table: Table, content: Content, items: Sequence[Item]) -> list[str | None]:
        """Read a column that has all of a row's answers, as a list of spans or as `display` writes them."""
        cells = self.cells(table, column).tolist() if (column := self.column_in(table)) else []
        if not column or all(isinstance(unpacked(cell), list) for cell in cells if cell.strip()):
            return super().read(table, content)
        table.used.add(column)
        values: list[str | None] = []
        for row, (cell, item) in enumerate(zip(cells, items, strict=True)):
            try:
                is_answered = item["text"].strip() and not is_blank(cell, "")
                values.append(self.parse(cell, item) if is_answered else None)
            except InvalidAnswerError as error:
                raise AlloopError(
                    f"{table.where(row)}: {error} Or give each question a column with its name."
                ) from None
        return values

    def _exact_cells(self, table: Table, items: Sequence[Item]) -> list[Cells]:
        """Read the offsets that an export has beside the words. Any other `spans` are the user's own data."""
        if column := table.find(self.column):
            with suppress(AlloopError):
                found = [
                    self._cells(MarkedLabels.parse(self, cell, item)) if cell.strip() else {}
                    for cell, item in zip(self.cells(table, column), items, strict=True)
                ]
                table.used.add(column)
                return found
        return [{} for _ in items]

    def parts(self, cell: str, item: Item) -> list[tuple[str, str]]:
        if not (_lists_spans(cell) or unpacked(cell) == []):
            raise InvalidAnswerError(
                f'{cell[:60]!r} is not a list of spans. Write [{{"start": 0, "end": 5, "label": '
                f'"{self.typed_columns[0]}"}}].'
            )
        parts = super().parts(cell, item)
        for _, name in parts:
            self._question(name)
        return parts

    def _question(self, name: str) -> str:
        if (question := self.classes.find(name)) is None:
            raise InvalidAnswerError(
                f"{name.strip()!r} is not the name of a question. The nearest is "
                f"{nearest(name, self.typed_columns)!r}. Correct it, or add it under `[questions]` in "
                "alloop.toml."
            )
        return question

    # Reading a batch

    @property
    def typed_columns(self) -> list[str]:
        return list(self.questions.values())

    @property
    def column_name(self) -> str:
        return "the questions' columns"

    def typed_already(self, ballot: Sequence[str], item: Item) -> dict[str, str]:
        """Fill in the undisputed cells. If that is all of them, an untouched row would pass for an answer."""
        cells = self._typed_cells(voting.undisputed(ballot), item["text"]) if ballot else {}
        return cells if len(cells) < len(self.questions) else {}

    def typed_rows(self, table: Table, way_out: str) -> list[str]:
        """Gather each row's cells into a JSON object. A batch from before a new question lacks its column."""
        if not (columns := self._question_columns(table)):
            table.require(self.typed_columns[0], way_out)
            raise AlloopError(f"{table.path} has a model's answers, and no column of people's. {way_out}")
        refuse_predicted(table, columns.values())
        typed = {self.classes.names[each]: self.cells(table, column) for each, column in columns.items()}
        texts = table.strings(column) if (column := table.find("text")) else [""] * len(table)
        return [*map(_gathered, pd.DataFrame(typed).to_dict("records"), texts)]

    def is_unfinished(self, typed: str) -> bool:
        return typed.startswith("{") and not all(json.loads(typed).values())

    def without_column(self, table: Table) -> list[str]:
        columns = self._question_columns(table)
        return [question for question in self.questions if question not in columns]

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
            question = self._question(as_text(name))
            try:
                if fold(cell) not in (OPEN, SKIP):
                    is_empty = is_blank(cell, item["text"])
                    cells[question] = [] if is_empty else typed_spans(cell, item["text"], copy_in(item))
            except InvalidAnswerError as error:
                raise InvalidAnswerError(f"Under {name!r}, {error}") from None
        return value_from(cells, self.classes.names)

    def _named_cells(self, typed: str) -> dict[str, str]:
        """Split `date: tomorrow | time: 7pm`, which may also have a line for each question."""
        if says_nothing(typed, ""):
            return {}
        names = "|".join(map(re.escape, [*self.classes.names.values(), *self.classes.history.former]))
        before, *rest = re.split(rf"(?i)(?:^|[|\n])\s*({names})\s*:", typed)
        if before.strip() or not rest:
            raise InvalidAnswerError(
                f"{typed[:60]!r} does not begin with a question's name. Write it as "
                f"`{self.typed_columns[0]}: words`, or type `{NO_ANSWER}`."
            )
        cells: dict[str, list[str]] = {}
        for name, words in zip(rest[::2], rest[1::2], strict=True):  # A name may come once for each answer.
            cells.setdefault(self.classes.names[self._question(name)], []).append(words.strip())
        return {name: "\n".join(answers) for name, answers in cells.items()}

    # Comparing with earlier answers

    def as_stored(self, value: str, text: str, earlier: Sequence[str]) -> str:
        """Give each cell the spans of an `earlier` answer with the same words, which a sheet cannot show."""
        cells = self._cells(super().as_stored(value, text, earlier))
        return value_from(with_known_spans(cells, [*map(self._cells, earlier)], text), self.classes.names)

    def as_pulled(
        self, value: str, text: str, earlier: Sequence[str], first: Iterable[str]
    ) -> tuple[str, int | None]:
        """Leave out the added questions after the last answered one. The `form` says that they are open."""
        cells = self._cells(self.as_stored(value, text, earlier))
        last = max(map(int, [*cells, *first]))
        return value_from(cells, (each for each in self.classes.names if int(each) <= last)), last

    @staticmethod
    def undisputed(ballot: Sequence[str]) -> str | None:
        return voting.undisputed(ballot) if ballot else None

    def edits(self, value: str, former: Sequence[str]) -> str | None:
        earlier = [*map(self._cells, former)]
        edited = {
            question: spans
            for question, spans in self._cells(value).items()
            if not any(each.get(question) == spans for each in earlier)
        }
        return value_from(edited, self.classes.names) if edited else None

    # Writing

    def _typed_cells(self, value: str, text: str) -> dict[str, str]:
        """Return the words of each cell that is not open, by its question's name."""
        cells = cells_of(value, self.questions)
        return {self.classes.names[each]: as_typed(spans, text) for each, spans in cells.items()}

    def display(self, value: str, item: Item) -> str:
        cells = dict.fromkeys(self.typed_columns, OPEN) | self._typed_cells(value, item["text"])
        said = {name: words for name, words in cells.items() if words != NO_ANSWER}
        return self._in_line(said, " | ", cells) or NO_ANSWER

    def display_known(self, value: str, item: Item) -> str:
        cells = self._typed_cells(value, item["text"])
        return self._in_line(cells, " | ", cells) if unknown_of(value) else self.display(value, item)

    def as_reply(self, value: str, item: Item) -> str:
        cells = self._typed_cells(value, item["text"])
        return self._in_line(cells, "\n", cells)

    def _in_line(self, cells: dict[str, str], separator: str, every: dict[str, str]) -> str:
        """Write `name: words` for these `cells`. Where words look like such a pair, write `every` as JSON."""
        line = separator.join(f"{name}: {words}" for name, words in cells.items())
        is_clear = not any("|" in words for words in cells.values()) or self._named_cells(line) == cells
        return line if is_clear else as_json(every)

    @classmethod
    def cropped(cls, value: str, text: str, window: Span) -> str | None:
        """Leave a cell open unless the window has all its answers, since less would be a wrong answer."""
        first, last = window
        shown: Cells = {}
        for question, spans in (answered := cells_of(value, {*cls.classes_of(value)})).items():
            inside = [(start, end) for start, end in spans if first <= start and end <= last]
            if len(wordings(inside, text)) == len(wordings(spans, text)):
                shown[question] = [(start - first, end - first) for start, end in inside]
        return value_from(shown, [*answered, *unknown_of(value)]) if shown or not answered else None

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
        late = {each for value in values.tolist() for each in unknown_of(value)}
        if names := [name for question, name in self.questions.items() if question in late]:
            DeliveryNote.LATE_QUESTIONS.tell(names=names)
        columns: dict[str, Any] = {}
        for (question, name), words in zip(
            self.questions.items(), self._words(values, items).values(), strict=True
        ):
            columns[name] = pd.array(words, "str")
            columns[f"{name}_confidence"] = predicted.get(confidence_column(question), float("nan"))
        return pd.DataFrame(columns, items.index)


def _lists_spans(cell: str) -> bool:
    """Return whether a cell is a list of spans that name their questions, and not of words."""
    listed = unpacked(cell)
    return isinstance(listed, list) and any(map(is_span, listed))


def _gathered(cells: dict[Any, str], text: str) -> str:
    """Join a batch's row. `(skip)` skips the text if it has no answer, and else leaves its own cell open."""
    skipped = {name: SKIP for name, cell in cells.items() if fold(cell) in (SKIP, OPEN)}
    answers = {name: "" if is_blank(cell, text) else cell for name, cell in cells.items()}
    if any(answers.values()):
        return json.dumps(answers | skipped)
    return SKIP if skipped else ""
