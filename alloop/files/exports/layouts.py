"""An export's entities as annotation programs import them. A model's labels never pass for a person's."""

from typing import Any

import pyarrow as pa

from alloop.files.values import rows_of

PROGRAMS = ("label-studio", "doccano", "prodigy")  # which read JSON alone


def for_doccano(table: pa.Table, classes: list[str]) -> pa.Table:
    """In its layout for relations, which it imports with none too."""
    rows = []
    for row in rows_of(table):
        entities = [
            {"id": number, "start_offset": each["start"], "end_offset": each["end"], "label": each["label"]}
            for number, each in enumerate(row["entities"])
        ]
        marks = {name: row[name] for name in ["labeled_by"] if name in row}
        rows.append({"id": row["id"], "text": row["text"], "entities": entities, "relations": [], **marks})
    return pa.Table.from_pylist(rows)


def for_prodigy(table: pa.Table, classes: list[str]) -> pa.Table:
    answers = pa.array([None if _by_model(row) else "accept" for row in rows_of(table)], pa.string())
    return (
        table.select(["id", "text", "entities"])
        .rename_columns(["id", "text", "spans"])
        .append_column("answer", answers)
    )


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
                "data": {"id": row["id"], "text": row["text"]},
                "annotations": annotations,
                "predictions": predictions,
            }
        )
    return pa.Table.from_pylist(rows)


def _by_model(row: dict[str, Any]) -> bool:
    return row.get("labeled_by") == "model"
