"""Recognises doccano's exports.

doccano writes a file for each member of a project, or one file `all` if the members share their answers. Each
file has every text. An empty list can mean that the member found nothing, or that they never saw the text.
"""

import re
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

from alloop.files.kinds import AnswerKind
from alloop.files.stamps import is_export, is_for_doccano
from alloop.files.table import Table

SHARED = "all"  # the file's name where a project's members edit one set of answers
MOST_EMPTY = 1 / 3  # the largest share of a member's rows that can be empty and still count as answers
UNREACHED_RUN = 10  # this many consecutive empty rows were probably never seen


def recognise_doccano(table: Table, kind: AnswerKind, own_column: str, chosen: str | None) -> None:
    """If the table is a doccano export, set its `member` and rename its answers to `own_column`."""
    if kind == AnswerKind.SPAN or not (column := _answers(table, kind, chosen)):
        return
    if chosen is None or (table.find("relations") == "relations" and not table.find(chosen or column)):
        # A column of that name holds what was imported, which doccano kept without reading it.
        kept = [name for name in table.columns.column_names if name == column or name != own_column]
        table.columns = table.columns.select(kept).rename_columns({column: own_column})
    elif table.find(chosen) != column and not is_for_doccano(table):
        return
    # A second download of `ana.jsonl` is saved as `ana (1).jsonl`.
    named = re.fullmatch(r"(.+?)(?: ?\(\d+\))?\.\w+(?:\.gz)?", table.path.name)
    joined = table.texts("id").duplicated().any()  # several members' files, one after the other
    table.member = named[1] if named and not joined else ""


def _answers(table: Table, kind: AnswerKind, chosen: str | None) -> str | None:
    """Return the column of answers, or None if the table is not a doccano export.

    doccano writes `id`, `text`, the fields that were imported, the answers, and `Comments`.
    """
    names: list[str] = table.columns.column_names
    if not table.has("id", "text", "Comments") or pa.types.is_nested(table.columns["id"].type):
        return None
    ends_with_label = names[0] == "id" and names[-2:] == ["label", "Comments"]
    if is_export(table):  # alloop's export, which may have been through doccano
        return "label" if ends_with_label and chosen is None else None
    if not (ends_with_label or pa.types.is_list(table.columns["Comments"].type)):
        return None
    usual = ("label", "entities" if kind == AnswerKind.ENTITIES else "cats")
    return next((name for name in reversed(names) if name in usual), None)


def passed_over(cells: Sequence[str]) -> list[bool]:
    """Flag the empty lists that the member probably saw, because they are scattered among annotated rows."""
    empty = [cell == "[]" for cell in cells]
    runs = [(is_empty, len([*run])) for is_empty, run in groupby(empty)]
    inner = [
        is_empty and 0 < place < len(runs) - 1 and length < UNREACHED_RUN
        for place, (is_empty, length) in enumerate(runs)
    ]
    passed = [is_inner for is_inner, (_, length) in zip(inner, runs, strict=True) for _ in range(length)]
    # Many empty rows are a sign that the texts were shuffled, or shared out among the members.
    return passed if sum(passed) <= MOST_EMPTY * (sum(passed) + empty.count(False)) else [False] * len(cells)
