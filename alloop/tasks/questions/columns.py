"""Finds the columns of a file that hold the answers to a table's questions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from alloop.errors import AlloopError
from alloop.files.stamps import SUGGESTION, is_batch, is_export, model_columns
from alloop.files.table import Table
from alloop.tasks.classes import Classes
from alloop.wording import fold, listing


def question_columns(
    table: Table, classes: Classes, wording: Mapping[str, str], shown: Iterable[str]
) -> dict[str, str]:
    """Return each question's column by its id. Its header is the name, a former name or the `wording`.

    `shown` names the user's columns that batches show to annotators.
    """
    if model_columns(table):  # Those columns hold the model's answers.
        return {}
    names: list[str] = table.columns.column_names
    if is_batch(table) and SUGGESTION in names:
        # A batch shows the user's columns before `suggestion`. A later question may have the name of one.
        given = {*names[: names.index(SUGGESTION)]}
        names = [name for name in names if name not in given or fold(name) not in map(fold, shown)]
    is_own = is_export(table) or is_batch(table)
    alike = {_plain(title): each for titles in (wording, classes.names) for each, title in titles.items()}
    found: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if question := classes.find(name) or (_plain(name) and alike.get(_plain(name))):
            found[question].append(table.require(name, ""))
    for question, columns in found.items():
        if is_own and classes.names[question] in columns:  # The others are the user's own columns.
            columns[:] = [classes.names[question]]
        elif len(columns) > 1:
            raise AlloopError(
                f"{table.path}: any of the columns {listing(columns)} could hold the answers to "
                f"{classes.names[question]!r}. Keep one, and rename or delete the rest."
            )
    return {question: column for question, [column] in found.items()}


def _plain(title: str) -> str:
    """Drop the case and the separators of a header, so that `First name?` is the same as `first_name`."""
    return re.sub(r"[\s_.?-]+", "", fold(title))


def refuse_predicted(table: Table, columns: Iterable[str]) -> None:
    """Refuse what is left of a file from `predict` or `route`, whose answers must not pass as people's."""
    if is_export(table) or is_batch(table):
        return
    if scores := [name for column in columns if (name := table.find(f"{column}_confidence"))]:
        raise AlloopError(
            f"{table.path} has {listing(scores)}, as `predict` and `route` write, so its answers may be the "
            "model's. If people gave or checked them, rename or delete every such column. Otherwise add the "
            "file with `--suggestions NAME`."
        )
