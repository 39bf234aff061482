"""Writes entities in the layouts that annotation programs import, and recognises such files when they return.

A model's labels are written so that they cannot be mistaken for a person's.
"""

from typing import Any

import pyarrow as pa

from alloop.files.exports.prodigy import ACCEPT, is_prodigy
from alloop.files.exports.studio_export import StudioExport
from alloop.files.offsets import utf16_length
from alloop.files.records import column_of
from alloop.files.stamps import MARKS, OFFSETS, UTF16, mark_as_export
from alloop.files.table import Table
from alloop.files.values import rows_of

PROGRAMS = ("label-studio", "doccano", "prodigy")  # these read only JSON
_ITEM = ("id", "text", *MARKS)  # what each layout keeps beside the entities


def for_doccano(table: pa.Table, classes: list[str]) -> pa.Table:
    """Use doccano's layout for relations, which it also imports with no relations.

    Offsets count UTF-16 units.
    """
    rows = []
    for row in rows_of(table):
        entities = [
            {"id": number}
            | {f"{edge}_offset": utf16_length(row["text"][: each[edge]]) for edge in ("start", "end")}
            | {"label": each["label"]}
            for number, each in enumerate(row["entities"])
        ]
        rows.append(_item(row) | {OFFSETS: UTF16, "entities": entities, "relations": []})
    return pa.Table.from_pylist(rows)


def for_prodigy(table: pa.Table, classes: list[str]) -> pa.Table:
    """Use Prodigy's layout, in which only a person's labels are marked as accepted."""
    answers = pa.array([None if _by_model(row) else "accept" for row in rows_of(table)], pa.string())
    items = table.select([name for name in _ITEM if name in table.column_names])
    return items.append_column("spans", table["entities"]).append_column("answer", answers)


def for_label_studio(table: pa.Table, classes: list[str]) -> pa.Table:
    """Use Label Studio's layout, for its built-in template whose controls are `label` and `text`."""
    rows = []
    for row in rows_of(table):
        result = []
        for each in row["entities"]:
            start, end = each["start"], each["end"]
            value = {"start": start, "end": end, "text": row["text"][start:end], "labels": [each["label"]]}
            result.append({"from_name": "label", "to_name": "text", "type": "labels", "value": value})
        answer = [{"result": result}]
        annotations, predictions = ([], answer) if _by_model(row) else (answer, [])
        rows.append({"data": _item(row), "annotations": annotations, "predictions": predictions})
    return pa.Table.from_pylist(rows)


def as_export(table: Table) -> Table | None:
    """Convert a file in one of these layouts to an export's usual columns. Return None for any other file.

    The programs' own exports are not converted. They have more fields, such as who answered and when.
    """
    names = table.columns.column_names
    if not table.has("id", "text") or not pa.types.is_string(table.columns["id"].type):
        return None
    if isinstance(table, StudioExport):
        signed = any(one.annotator or one.answered_at or one.id for row in table.annotations for one in row)
        several = any(len(row) > 1 for row in table.annotations)
        if signed or several or not all(part.span_labels for part in table.parts()):
            return None
        entities = [[part.value for part in row[0].parts] if row else None for row in table.annotations]
        read = table.used
    elif "spans" in names and is_prodigy(table) and not any(name.startswith("_") for name in names):
        answered = zip(table.values("spans"), table.values("answer"), strict=True)
        entities = [spans or [] if answer == ACCEPT else None for spans, answer in answered]
        read = {"spans", "answer"}
    elif table.has("entities", "relations"):
        entities, read = table.values("entities"), {"relations"}
    else:
        return None
    columns = table.columns.select([name for name in names if name not in read])
    export = Table(table.path, columns, table.row_numbers, table.row_word, member=table.member)
    export.put("entities", column_of(entities))
    mark_as_export(export)
    return export


def _item(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in _ITEM if name in row}


def _by_model(row: dict[str, Any]) -> bool:
    return row.get("labeled_by") == "model"
