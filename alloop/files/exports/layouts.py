"""An export's entities as annotation programs import them. A model's labels never pass for a person's."""

from typing import Any

import pyarrow as pa

from alloop.files.entities.utf16 import in_utf16
from alloop.files.exports.doccano import OFFSETS, UTF16
from alloop.files.exports.prodigy import ACCEPT, is_prodigy
from alloop.files.exports.studio_export import StudioExport
from alloop.files.formats.conll import MARKS
from alloop.files.records import column_of
from alloop.files.stamps import mark_as_export
from alloop.files.table import Table
from alloop.files.values import rows_of

PROGRAMS = ("label-studio", "doccano", "prodigy")  # which read JSON alone
_ITEM = ("id", "text", *MARKS)  # what each layout keeps beside the entities


def for_doccano(table: pa.Table, classes: list[str]) -> pa.Table:
    """In its layout for relations, which it imports with none too. Its offsets count UTF-16 units."""
    rows = []
    for row in rows_of(table):
        entities = [
            {"id": number}
            | {f"{edge}_offset": in_utf16(each[edge], row["text"]) for edge in ("start", "end")}
            | {"label": each["label"]}
            for number, each in enumerate(row["entities"])
        ]
        rows.append(_item(row) | {OFFSETS: UTF16, "entities": entities, "relations": []})
    return pa.Table.from_pylist(rows)


def for_prodigy(table: pa.Table, classes: list[str]) -> pa.Table:
    answers = pa.array([None if _by_model(row) else "accept" for row in rows_of(table)], pa.string())
    items = table.select([name for name in _ITEM if name in table.column_names])
    return items.append_column("spans", table["entities"]).append_column("answer", answers)


def for_label_studio(table: pa.Table, classes: list[str]) -> pa.Table:
    """For its own template, whose controls are `label` and `text`."""
    rows = []
    for row in rows_of(table):
        values = (
            {
                "start": each["start"],
                "end": each["end"],
                "text": row["text"][each["start"] : each["end"]],
                "labels": [each["label"]],
            }
            for each in row["entities"]
        )
        answer = [
            {
                "result": [
                    {"from_name": "label", "to_name": "text", "type": "labels", "value": value}
                    for value in values
                ]
            }
        ]
        annotations, predictions = ([], answer) if _by_model(row) else (answer, [])
        rows.append(
            {
                "data": _item(row),
                "annotations": annotations,
                "predictions": predictions,
            }
        )
    return pa.Table.from_pylist(rows)


def as_export(table: Table) -> Table | None:
    """A file that one of these layouts wrote, in an export's usual form. None for any other file.

    What the programs themselves export has more fields, such as who answered and when.
    """
    names = table.columns.column_names
    if not {"id", "text"} <= set(names) or not pa.types.is_string(table.columns["id"].type):
        return None
    if isinstance(table, StudioExport):
        every = [one for row in table.annotations for one in row]
        if any(one.annotator or one.answered_at or one.id for one in every):
            return None
        if any(len(row) > 1 for row in table.annotations) or any(
            not part.span_labels for part in table.parts()
        ):
            return None
        entities = [[part.value for part in row[0].parts] if row else None for row in table.annotations]
        read = table.used
    elif "spans" in names and is_prodigy(table) and not any(name.startswith("_") for name in names):
        answered = zip(table.values("spans"), table.values("answer"), strict=True)
        entities = [spans or [] if answer == ACCEPT else None for spans, answer in answered]
        read = {"spans", "answer"}
    elif {"entities", "relations"} <= set(names):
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
