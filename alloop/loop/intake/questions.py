"""Reads the questions that are to be asked of every text, for the settings of a new project."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alloop.defaults import ANSWER_TASK
from alloop.errors import AlloopError
from alloop.files.read import FileOrFrame, Input, inputs, read_table
from alloop.tasks.classes import spelling
from alloop.wording import tidied

_WAY_OUT = "The file for `--questions` has a row for each question, with the columns `name` and `question`."


def task_settings(
    task: str | None, questions: FileOrFrame | Mapping[str, str] | None, encoding: str | None
) -> dict[str, Any]:
    """Return the settings for the options `--task` and `--questions`. The second is enough by itself."""
    if questions is None:
        return {"task": task}
    if isinstance(questions, Mapping):
        questions = pd.DataFrame(questions.items(), columns=["name", "question"])
    return {"task": task or ANSWER_TASK, "questions": _read_questions(inputs([questions], encoding, None)[0])}


def _read_questions(file: Input) -> dict[str, str]:
    """Return each question's wording by its name, in the order of the file."""
    table = read_table(file, ["name", "question"], ["name", "question"])
    names, asked = (map(tidied, table.strings(table.require(c, _WAY_OUT))) for c in ("name", "question"))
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
