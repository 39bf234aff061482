"""What doccano exports: a file for each member of a project, or `all` where the members share their answers.

Each file has every text, and an empty list both where the member found nothing and where they never looked.
"""

import re
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

from alloop.files.kinds import AnswerKind
from alloop.files.stamps import is_export
from alloop.files.table import Table

SHARED = "all"  # the file's name where a project's members edit one set of answers
OFFSETS, UTF16 = "offsets", "utf-16"  # a field of alloop's export and its value, which doccano hands back
MOST_EMPTY = 1 / 3  # of the rows that a member worked through, for those to be answers
UNREACHED_RUN = 10  # empty rows in a row


def recognise_doccano(table: Table, kind: AnswerKind, own_column: str, chosen: str | None) -> None:
    """If this is doccano's export, says whose `member` it is, and gives its answers the task's own column."""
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
    """doccano writes `id`, `text`, the fields that were imported, the answers, and `Comments`."""
    names: list[str] = table.columns.column_names
    if not {"id", "text", "Comments"} <= set(names) or pa.types.is_nested(table.columns["id"].type):
        return None
    ends_with_label = names[0] == "id" and names[-2:] == ["label", "Comments"]
    if is_export(table):  # which may or may not have been through doccano
        return "label" if ends_with_label and chosen is None else None
    if not (ends_with_label or pa.types.is_list(table.columns["Comments"].type)):
        return None
    usual = ("label", "entities" if kind == AnswerKind.ENTITIES else "cats")
    return next((name for name in reversed(names) if name in usual), None)


def is_for_doccano(table: Table) -> bool:
    """Whether alloop wrote these rows for doccano, with offsets as it counts them."""
    return OFFSETS in table.columns.column_names and UTF16 in table.values(OFFSETS)


def passed_over(cells: Sequence[str]) -> list[bool]:
    """The empty lists that lie here and there among a member's marked rows, and so were probably seen."""
    empty = [cell == "[]" for cell in cells]
    runs = [(is_empty, len([*run])) for is_empty, run in groupby(empty)]
    inner = [
        is_empty and 0 < place < len(runs) - 1 and length < UNREACHED_RUN
        for place, (is_empty, length) in enumerate(runs)
    ]
    passed = [is_inner for is_inner, (_, length) in zip(inner, runs, strict=True) for _ in range(length)]
    # Many of them are a sign that the texts were shuffled, or shared out among the members.
    return passed if sum(passed) <= MOST_EMPTY * (sum(passed) + empty.count(False)) else [False] * len(cells)
