"""Reads the questions that are to be asked of every text, for the settings of a new project."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from alloop.defaults import ANSWER_TASK
from alloop.errors import AlloopError
from alloop.files.raw import EncodingError
from alloop.files.read import FileOrFrame, inputs, read_table
from alloop.files.table import Table
from alloop.tasks.classes import spelling
from alloop.wording import tidied

_COLUMNS = ("name", "question")
_WAY_OUT = "The file for `--questions` has a row for each question, with the columns `name` and `question`."


def task_settings(
    task: str | None, questions: FileOrFrame | Mapping[str, str] | None, encoding: str | None
) -> dict[str, Any]:
    """Return the settings for the options `--task` and `--questions`. The second is enough by itself."""
    if questions is None:
        return {"task": task}
    if isinstance(questions, Mapping):
        questions = pd.DataFrame(questions.items(), columns=["name", "question"])
    return {"task": task or ANSWER_TASK, "questions": _read_questions(_table(questions, encoding))}


def _table(file: FileOrFrame, encoding: str | None) -> Table:
    """Read the file as UTF-8, or else in the data's `encoding`. They may come from different programs."""
    if encoding:
        with suppress(AlloopError):
            return read_table(inputs([file], None, None)[0], _COLUMNS, _COLUMNS)
    try:
        return read_table(inputs([file], encoding, None)[0], _COLUMNS, _COLUMNS)
    except EncodingError as error:
        way_out = "`--encoding` applies to the data too, so if that differs, save the questions as UTF-8."
        raise error.with_context(after=way_out) from None


def _read_questions(table: Table) -> dict[str, str]:
    """Return each question's wording by its name, in the order of the file."""
    names, asked = (map(tidied, table.strings(table.require(c, _WAY_OUT))) for c in _COLUMNS)
    questions: dict[str, str] = {}
    for row, (name, wording) in enumerate(zip(names, asked, strict=True)):
        if not (name or wording):
            continue
        if not (name and wording):
            raise AlloopError(f"{table.where(row)} has no {'question' if name else 'name'}. Give it one.")
        if spelling(name) in map(spelling, questions):
            raise AlloopError(f"{table.where(row)}: an earlier question is called {name!r} too. Rename one.")
        questions[name] = wording
    if not questions:
        raise AlloopError(f"{table.path} has no question. {_WAY_OUT}")
    return questions
