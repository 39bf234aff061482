"""Reads the answers to questions from a user's file, and checks them against their contexts."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from alloop.errors import AlloopError
from alloop.files.copies import Copy, copy_in
from alloop.files.nested import is_span, literal
from alloop.files.offsets import Span, meant_by, occurrences, trimmed
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, to_value
from alloop.wording import fold

START_COLUMNS = ("answer_start", "start")
MISSING = ("na", "n/a", "nan", "null", "none")  # the ways in which statistics packages write an unknown start
FLAG_COLUMN = "is_impossible"
FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": None}

# The column in which Haystack's annotation tool records answers that have no span.
CATEGORY = "answer_category"
NOT_GIVEN, YES_OR_NO = "NOT_GIVEN", ("YES", "NO")


_OFFSETS = re.compile(r"\[\[\d+, \d+, ")  # a list of spans as doccano writes it


@dataclass(frozen=True)
class Answer:
    text: str
    start: int | None
    category: str = ""


def read_gold(table: Table, chosen: str | None, items: Sequence[Item]) -> list[str | None]:
    """Return each row's value. `chosen` is the column that the user named, if any.

    An answer that cannot be placed in its context is left out, with a note. A row that loses all its answers
    is unlabeled.
    """
    if chosen == "":
        return [None] * len(table)
    cells, flags = _cells(table, chosen), _flags(table)
    if cells and all(cell == [] for cell in cells) and all(flag is None for flag in flags):
        FileNote.NO_ANSWERS.tell(path=table.path)
        return [None] * len(table)

    findings: dict[FileNote, list[int]] = defaultdict(list)
    values: list[str | None] = []
    for row, (cell, flag, item) in enumerate(zip(cells, flags, items, strict=True)):
        if not cell or not item["context"].strip():
            values.append(UNANSWERABLE if flag or (cell == [] and flag is None) else None)
            continue
        if not (given := [answer for answer in cell if answer.category != NOT_GIVEN]):
            values.append(UNANSWERABLE)
            continue
        spans = []
        for answer in given:
            found, finding = (
                ([], FileNote.ANSWERS_CONTRADICTED) if flag else place(answer, item["context"], copy_in(item))
            )
            spans += found
            if finding:
                findings[finding].append(row)
        values.append(to_value(spans) if spans else None)
    for finding, rows in findings.items():
        numbers = [table.row_numbers[row] for row in sorted(set(rows))]
        ids = table.texts(column)[sorted(set(rows))].tolist() if (column := table.find("id")) else []
        finding.tell(n=len(rows), path=table.path, unit=table.row_word, rows=numbers, ids=ids)
    return values


def place(answer: Answer, context: str, copy: Copy | None = None) -> tuple[list[Span], FileNote | None]:
    """Return the spans of the context that an answer marks, and a note if it was repaired or left out.

    `copy` is the file's version of the context, if that differs from the stored one.
    """
    if answer.category in YES_OR_NO:
        return [], FileNote.ANSWERS_UNMARKED
    if answer.start is not None and answer.start >= 0:
        span = answer.start, answer.start + len(answer.text)
        if copy and (meant := copy.meant(span, answer.text)):
            return [trimmed(meant, context)], None
        if context.startswith(answer.text, answer.start):
            return [trimmed(span, context)], None
    found = occurrences(answer.text, context) or (copy.occurrences(answer.text) if copy else [])
    if not found:
        return [], FileNote.ANSWERS_ABSENT
    if answer.start is None:
        return found, None  # With no start given, every occurrence is a right answer.
    if exact := found[bisect_left(found, (answer.start,)) : bisect_left(found, (answer.start + 1,))]:
        return exact, None  # Only the case or the spacing differed.
    near = (
        found[0] if len(found) == 1 else meant_by(answer.start, found, context) if answer.start >= 0 else None
    )
    return ([near], FileNote.ANSWERS_REPAIRED) if near else ([], FileNote.ANSWERS_AMBIGUOUS)


def _find(table: Table, *names: str) -> str | None:
    """Return the first of these columns that the table has. `answer_start` also matches `Answer Start`."""
    spellings = (name.replace("_", gap) for name in names for gap in ("_", " ", ""))
    return next(filter(None, map(table.find, spellings)), None)


def _flags(table: Table) -> list[bool | None]:
    """Return each row's `is_impossible`, with None where the file does not say."""
    column = _find(table, FLAG_COLUMN)
    typed = [fold(cell) for cell in table.take(column)] if column else [""] * len(table)
    for row, cell in enumerate(typed):
        if cell not in FLAGS:
            raise AlloopError(f"{table.where(row)}: `{column}` is {cell!r}. Make it true or false.")
    return [FLAGS[cell] for cell in typed]


def _cells(table: Table, chosen: str | None) -> list[list[Answer] | None]:
    """Return each row's answers: [] if the file says that there are none, and None if it says nothing."""
    named = [chosen] if chosen else ["answers", "answer", "answer_text"]
    columns = [column for name in named if (column := _find(table, name))]
    category_column = _find(table, CATEGORY)
    if (
        category_column
        and not columns
        and not chosen
        and (text := table.find("text"))
        and text not in table.used
    ):
        columns = [text]  # as in Haystack's table
    categories = table.values(category_column) if category_column else [None] * len(table)
    start_column = _find(table, *START_COLUMNS) if columns else None
    starts = table.values(start_column) if start_column else [None] * len(table)
    table.used.update(filter(None, [*columns, start_column]))
    cells: list[list[Answer] | None] = [None] * len(table)
    for column in reversed(columns):  # An export has `answer` too, but `answers` says more and wins.
        for row, cell in enumerate(table.values(column)):
            try:
                parsed = _without_words(categories[row], cell) or _parse(
                    _unpacked(cell, fold(column) == "answers"), starts[row]
                )
            except (ValueError, TypeError, SyntaxError, RecursionError):
                raise AlloopError(
                    f"{table.where(row)}: the column {column!r} or its start cannot be read. Give the "
                    'answer\'s text and a whole number, or {"text": ["..."], "answer_start": [0]}.'
                ) from None
            cells[row] = cells[row] if parsed is None else parsed
    return cells


def _unpacked(cell: Any, lists_expected: bool) -> Any:
    """Parse a list or an object that a CSV file holds as text, in JSON's syntax or in Python's."""
    if not isinstance(cell, str) or not cell.startswith(("{", "[")):
        return cell
    if not lists_expected and "answer_start" not in cell and not _OFFSETS.match(cell):
        return cell
    return literal(cell)


def _without_words(category: Any, text: Any) -> list[Answer] | None:
    """Return the answer if it has only a category and no words. Otherwise return None."""
    name = as_text(category).strip().upper()
    unmarked = name == NOT_GIVEN or (name in YES_OR_NO and not as_text(text).strip())
    return [Answer("", None, name)] if unmarked else None


def _parse(cell: Any, start: Any) -> list[Answer] | None:
    """Return the answers in one cell, with [] for "No answer" and None for a blank cell."""
    match cell:
        case {"text": text}:
            start = cell.get("answer_start", cell.get("start"))
            return _without_words(cell.get(CATEGORY), text) or _parse(text, start)
        case dict():
            raise ValueError("an object without a text")
        case list() if is_span(cell):
            raise ValueError("offsets and a type, which are no texts")
        case list():
            starts = start if isinstance(start, list) and start else [None] * len(cell)
            if len(cell) == 1 and not isinstance(start, list):
                starts = [start]
            parts = [_parse(part, at) for part, at in zip(cell, starts, strict=bool(cell))]
            if parts and all(part is None for part in parts):
                return None
            return [answer for part in parts for answer in part or []]
    text, number = as_text(cell), as_text(start).strip()
    number = "" if fold(number) in MISSING else number
    if number and not float(number).is_integer():
        raise ValueError("a start that is no whole number")
    at = int(float(number)) if number else None
    if not text.strip():
        return [] if at == -1 else None
    return [] if fold(text) == fold(NO_ANSWER) and at in (None, -1) else [Answer(text, at)]
