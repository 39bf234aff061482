"""The answers that come in a user's file, in any of its layouts, checked against their contexts."""

import ast
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from alloop.errors import AlloopError
from alloop.ingest.table import Table, as_text
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, Span, occurrences, to_value, trimmed
from alloop.wording import count, fold, listing

START_COLUMNS = ("answer_start", "start")
MISSING = ("na", "n/a", "nan", "null", "none")  # as statistics packages write a start that is not known
FLAG_COLUMN = "is_impossible"
FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": None}

REPAIRED = "Repaired {answers} whose start did not match the text, which is in the context only once"
ABSENT = "Left out {answers} whose text is not in the context"
AMBIGUOUS = "Left out {answers} whose start does not match the text, which is in the context several times"
CONTRADICTED = f"Left out {{answers}} to a question that `{FLAG_COLUMN}` marks as having none"


@dataclass(frozen=True)
class Answer:
    text: str
    start: int | None


def read_gold(table: Table, chosen: str | None, contexts: list[str], notes: list[str]) -> list[str | None]:
    """Each row's value. A row whose answers are all left out is unlabeled."""
    if chosen == "":
        return [None] * len(table)
    cells, flags = _cells(table, chosen), _flags(table)
    if cells and all(cell == [] for cell in cells) and all(flag is None for flag in flags):
        notes.append(
            f"No question in {table.path} has an answer, so all are taken as unlabeled. "
            f"If they are unanswerable, say so in a column `{FLAG_COLUMN}`."
        )
        return [None] * len(table)

    findings: dict[str, list[int]] = defaultdict(list)
    values: list[str | None] = []
    for row, (cell, flag, context) in enumerate(zip(cells, flags, contexts, strict=True)):
        if not cell or not context.strip():
            values.append(UNANSWERABLE if flag or (cell == [] and flag is None) else None)
            continue
        spans = []
        for answer in cell:
            found, finding = ([], CONTRADICTED) if flag else place(answer, context)
            spans += found
            if finding:
                findings[finding].append(row)
        values.append(to_value(spans) if spans else None)
    notes += [_note(table, finding, rows) for finding, rows in findings.items()]
    return values


def place(answer: Answer, context: str) -> tuple[list[Span], str | None]:
    """The spans that an answer stands for, and anything to report about it."""
    if answer.start is not None and answer.start >= 0 and context.startswith(answer.text, answer.start):
        return [trimmed((answer.start, answer.start + len(answer.text)), context)], None
    found = occurrences(answer.text, context)
    if not found:
        return [], ABSENT
    if answer.start is None:
        return found, None  # the same words wherever they stand, so each is right
    if meant := [span for span in found if span[0] == answer.start]:
        return meant, None  # only the case or the spacing differed
    return (found, REPAIRED) if len(found) == 1 else ([], AMBIGUOUS)


def _note(table: Table, finding: str, rows: list[int]) -> str:
    distinct = list(dict.fromkeys(rows))
    places = f"{table.row_word} {listing(table.row_numbers[row] for row in distinct)}"
    if column := table.find("id"):
        ids = table.strings(column)
        places += f"; id {listing((ids[row] for row in distinct), 3)}"
    way_out = "" if finding == REPAIRED else " A question left with no answer is unlabeled until you add one."
    return f"{finding.format(answers=count(len(rows), 'answer'))} ({table.path}, {places}).{way_out}"


def _find(table: Table, *names: str) -> str | None:
    """The first of these columns that the table has, be it `answer_start` or `Answer Start`."""
    spellings = (name.replace("_", gap) for name in names for gap in ("_", " ", ""))
    return next(filter(None, map(table.find, spellings)), None)


def _flags(table: Table) -> list[bool | None]:
    column = _find(table, FLAG_COLUMN)
    typed = [fold(cell) for cell in table.take(column)] if column else [""] * len(table)
    for row, cell in enumerate(typed):
        if cell not in FLAGS:
            raise AlloopError(f"{table.where(row)}: `{column}` is {cell!r}. Make it true or false.")
    return [FLAGS[cell] for cell in typed]


def _cells(table: Table, chosen: str | None) -> list[list[Answer] | None]:
    """For each row: its answers, an empty list if it is said to have none, or None if nothing is said."""
    named = [chosen] if chosen else ["answers", "answer", "answer_text"]
    columns = [column for name in named if (column := _find(table, name))]
    start_column = _find(table, *START_COLUMNS) if columns else None
    starts = table.values(start_column) if start_column else [None] * len(table)
    table.used.update(filter(None, [*columns, start_column]))
    cells: list[list[Answer] | None] = [None] * len(table)
    for column in reversed(columns):  # an export has both, and `answers` says more
        for row, cell in enumerate(table.values(column)):
            try:
                parsed = _parse(_unpacked(cell, fold(column) == "answers"), starts[row])
            except (ValueError, TypeError, SyntaxError, RecursionError):
                raise AlloopError(
                    f"{table.where(row)}: the column {column!r} or its start cannot be read. Give the "
                    'answer\'s text and a whole number, or {"text": ["..."], "answer_start": [0]}.'
                ) from None
            cells[row] = cells[row] if parsed is None else parsed
    return cells


def _unpacked(cell: Any, lists_expected: bool) -> Any:
    """A list or an object that a CSV file holds as text, in JSON's spelling or in Python's."""
    if not isinstance(cell, str) or not cell.startswith(("{", "[")):
        return cell
    if not lists_expected and "answer_start" not in cell:
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        # pandas writes `array(['a'], dtype=object)`. The list inside is read, and nothing is run.
        return ast.literal_eval(_WithoutArrays().visit(ast.parse(cell, mode="eval")))


class _WithoutArrays(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        return node.args[0] if node.args and ast.unparse(node.func) == "array" else node


def _parse(cell: Any, start: Any) -> list[Answer] | None:
    match cell:
        case {"text": text}:
            return _parse(text, cell.get("answer_start", cell.get("start")))
        case dict():
            raise ValueError("an object without a text")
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
