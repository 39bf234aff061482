"""Reads Argilla's records, nested or flattened. Only submitted responses count, and suggestions never do."""

from itertools import zip_longest
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.exports.studio_annotations import Annotation, read_annotation, result_of
from alloop.files.exports.studio_export import with_annotations
from alloop.files.nested import unpacked
from alloop.files.table import Table, as_text, leaves
from alloop.notes.files import FileNote
from alloop.wording import fold

Responses = dict[str, list[dict[str, Any]]]  # one record's responses, by question

_NESTED = ("fields", "responses", "suggestions")  # the columns of records that are not flattened
_FLATTENED = ".responses"


def is_argilla(table: Table) -> bool:
    return table.has(*_NESTED) or bool(_flat_questions(table))


def _flat_questions(table: Table) -> dict[str, str]:
    """Return each question's column. It is called `topic.responses`, or before version 2 just `topic`."""
    names = set(table.columns.column_names)
    return {
        column.name.removesuffix(_FLATTENED): column.name
        for column in table.columns.schema
        if (column.name.endswith(_FLATTENED) and f"{column.name}.users" in names)
        or (
            (pa.types.is_list(column.type) or pa.types.is_large_list(column.type))
            and pa.types.is_struct(column.type.value_type)
            and {"user_id", "value"} <= set(column.type.value_type.names)
        )
    }


def read_argilla(table: Table, chosen: str | None) -> Table:
    """Read the responses as annotations.

    The table is returned unchanged if `chosen`, the setting `label_column`, names one of the user's columns.
    """
    nested, questions = table.has(*_NESTED), _flat_questions(table)
    if nested and chosen and fold(chosen).partition(".")[0] == "suggestions":
        raise AlloopError(
            f"The suggestions in {table.path} are a model's guesses, and never labels. "
            "Leave out `--label-column` to read the responses."
        )
    column = chosen and table.find(chosen)
    if column and column.partition(".")[0] != "responses" and column not in questions.values():
        return table

    records = _nested_responses(table) if nested else _flat_responses(table, questions)
    _drop_unfinished(table, records)
    responses = (response for record in records for each in record.values() for response in each)
    unsubmitted = [response for response in responses if response.get("status") not in (None, "submitted")]
    FileNote.ARGILLA_UNSUBMITTED.tell_if_any(len(unsubmitted), path=table.path)
    table.used |= set(filter(None, [column, *(["responses"] if nested else questions.values())]))
    export = with_annotations(
        table, [_annotations(record, chosen, table.where(index)) for index, record in enumerate(records)]
    )
    if nested:
        export.fields = [name for name, _ in leaves(table.columns.schema.field("fields"))]
    return export


def _drop_unfinished(table: Table, records: list[Responses]) -> None:
    """Drop the responses without a status from pending records, since they may be drafts."""
    statuses = table.values("status") if table.has("status") else []
    unfinished = 0
    for record, status in zip(records, statuses, strict=False):
        if status == "pending":
            kept = {name: [one for one in given if one.get("status")] for name, given in record.items()}
            unfinished += kept != record
            record.update(kept)
    FileNote.ARGILLA_UNFINISHED.tell_if_any(unfinished, path=table.path)


def _nested_responses(table: Table) -> list[Responses]:
    return [
        {question: _objects(given) for question, given in cell.items()} if isinstance(cell, dict) else {}
        for cell in map(unpacked, table.values("responses"))
    ]


def _flat_responses(table: Table, questions: dict[str, str]) -> list[Responses]:
    records: list[Responses] = [{} for _ in range(len(table))]
    for question, column in questions.items():
        parts = [name for name in (column, f"{column}.users", f"{column}.status") if table.find(name) == name]
        table.used.update(parts)
        for record, *cells in zip(records, *map(table.values, parts), strict=True):
            lists = [cell if isinstance(cell, list) else [] for cell in map(unpacked, cells)]
            keyed = [dict(zip(("value", "user_id", "status"), r, strict=False)) for r in zip_longest(*lists)]
            record[question] = keyed if len(parts) > 1 else _objects(lists[0])
    return records


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _annotations(record: Responses, chosen: str | None, where: str) -> list[Annotation]:
    """Return an annotation for each person, with their answers to all the questions."""
    results: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for question, responses in record.items():
        spellings = (f"responses.{question}", f"{question}{_FLATTENED}")
        control = chosen if chosen and fold(chosen) in map(fold, spellings) else question
        for position, response in enumerate(responses):
            if response.get("status") in (None, "submitted") and response.get("value") is not None:
                user = as_text(response.get("user_id"))
                user = "" if user == "None" else user  # as Argilla writes a response that has no user
                results.setdefault((user, 0 if user else position), []).extend(
                    result_of(control, response["value"])
                )
    return [
        read_annotation(
            {"id": f"argilla {user or position}", "completed_by": user, "result": result}, 0, where
        )
        for (user, position), result in results.items()
    ]
