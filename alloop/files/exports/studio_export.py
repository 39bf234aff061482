"""Reads a Label Studio export as a table of its tasks' data, with each row's annotations beside it.

An export does not include the project's form, so the annotations must show which fields hold the text and the
answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.exports.replaced import stamp_of
from alloop.files.exports.studio_annotations import (
    NO_ANSWER_CONTROL,
    Annotation,
    Part,
    objects,
    read_annotation,
)
from alloop.files.kinds import TEXTS_ONLY, AnswerKind, OtherKindError
from alloop.files.nested import unpacked
from alloop.files.records import storable, table_of_records
from alloop.files.table import Table, as_text, leaves
from alloop.notes.files import FileNote
from alloop.wording import fold, listing

TASK_ID = "task_id"
_OWN_FIELDS = {"key", "round", "details"}  # in the data of every task that alloop sends
_IMPORTED_FIELDS = {"id", "data", "predictions", "meta"}
# JSON-MIN and CSV exports have a row for each annotation, with these beside the data and the answers.
_FLAT_MARKS = ("annotation_id", "annotator", "lead_time")
_FLAT_FIELDS = {
    "annotation_id": "id",
    "annotator": "completed_by",
    **{name: name for name in ("lead_time", "created_at", "updated_at")},
}


@dataclass
class StudioExport(Table):
    """A table with annotations for each row. Other programs' exports are converted to this too."""

    annotations: list[list[Annotation]] = field(default_factory=list)
    fields: list[str] | None = None  # the fields that annotators saw, if the file says

    def answered(self) -> Iterator[Annotation]:
        # A skipped annotation still holds the pre-annotation, which is some model's guess.
        return (one for row in self.annotations for one in row if one.parts and not one.skipped)

    def parts(self) -> Iterator[Part]:
        return (part for annotation in self.answered() for part in annotation.parts)

    def text_fields(self) -> list[str]:
        """Return the paths of the unused text fields, any of which could hold the content."""
        paths = (
            path
            for column in self.columns.schema
            if column.name not in self.used
            for path, kind in leaves(column)
            if kind in (pa.string(), pa.large_string()) and fold(path) != "id"
        )
        return [path for path in dict.fromkeys(paths) if self.fields is None or path in self.fields]

    def has_entities(self) -> bool:
        """Return whether the spans have several labels, as entities do.

        Answers to questions have only one.
        """
        return len({label for part in self.parts() for label in part.span_labels}) > 1

    def answer_control(self, kind: AnswerKind, chosen: str | None) -> str | None:
        """Return the control that holds the answers: the `chosen` one, or the only one of this kind."""
        may_be_empty, kind = kind != kind.control, kind.control
        controls = list(dict.fromkeys(part.control for part in self.parts() if part.kind == kind))
        controls = [control for control in controls if not (may_be_empty and control == NO_ANSWER_CONTROL)]
        if named := [control for control in controls if chosen and fold(control) == fold(chosen)]:
            return named[0]
        of_spans = [fold(part.control) for part in self.parts() if part.kind == AnswerKind.SPAN_CHOICES]
        if kind == AnswerKind.CHOICES and of_spans and (not controls or fold(chosen or "") in of_spans):
            found = f"The choices in {self.path} belong to spans, not to whole texts, and"
            raise OtherKindError(found, AnswerKind.SPAN_CHOICES)
        if len(controls) > 1:
            raise AlloopError(
                f"{self.path} has answers to several questions: {listing(controls)}. Name the one to read: "
                "`--label-column` at init, or `label_column` in alloop.toml."
            )
        answers = ([part for part in one.parts if not part.says_no_answer] for one in self.answered())
        fits = [any(part.kind == kind for part in parts) for parts in answers if parts]
        if 2 * sum(fits) < len(fits) and not (may_be_empty and controls):
            raise self._wrong_kind(kind)
        return controls[0] if controls else None

    def _wrong_kind(self, kind: AnswerKind) -> AlloopError:
        """Build the error that says which kind of answer the annotations have instead."""
        kinds = {part.kind for part in self.parts() if not part.says_no_answer} - {kind}
        lack = f"Most annotations in {self.path} have no {kind}."
        if AnswerKind.CHOICES in kinds:
            several = any(len(part.choices) > 1 for part in self.parts())
            return OtherKindError(
                f"{lack} They have choices.", AnswerKind.LABELS if several else AnswerKind.CHOICES
            )
        if AnswerKind.SPAN not in kinds:
            return AlloopError(f"{lack} {TEXTS_ONLY}")
        # The context has been taken as the text by now, so any field that is left could be the question.
        if self.find("question") or (self.text_fields() and not self.has_entities()):
            return OtherKindError(f"{lack} They have spans, which may answer questions.", AnswerKind.SPAN)
        return OtherKindError(f"{lack} They have entity spans:", AnswerKind.ENTITIES)


def with_annotations(table: Table, annotations: list[list[Annotation]]) -> StudioExport:
    """Combine a table with a list of annotations for each of its rows."""
    export = StudioExport(**vars(table), annotations=annotations)
    # `--label-column` may name a control of the form, so each control gets an empty column.
    for control in dict.fromkeys(part.control for part in export.parts() if part.kind):
        if not export.find(control):
            export.put(control, pa.nulls(len(export)))
            export.used.add(control)
    return export


def is_task(record: Any) -> bool:
    """Return whether a record is a Label Studio task, and not a user's row that has a field `data`."""
    if not (isinstance(record, dict) and isinstance(record.get("data"), dict)):
        return False
    return bool({"annotations", "completions"} & set(record)) or set(record) <= _IMPORTED_FIELDS


def read_tasks(path: Path, tasks: list[Any]) -> Table:
    """Read a list of tasks. The result is a `StudioExport` if any task has a field for annotations."""
    for position, task in enumerate(tasks, 1):
        if not (isinstance(task, dict) and isinstance(task.get("data"), dict)):
            raise AlloopError(f"{path}, item {position} has no object `data`, as the tasks before it do.")
    ids = [task.get("id") for task in tasks]
    numbered = all(isinstance(number, int) for number in ids)
    # A task's id is not the item's: every server counts from 1.
    rows = [({TASK_ID: task["id"]} if numbered else {}) | task["data"] for task in tasks]
    table = table_of_records(
        path, zip(ids if numbered else range(1, len(tasks) + 1), rows, strict=True), "task"
    )
    if not any("annotations" in task or "completions" in task for task in tasks):
        return table

    annotations = []
    for index, task in enumerate(tasks):
        where, name = table.where(index), "annotations" if "annotations" in task else "completions"
        records = objects({name: storable(task.get(name), where)}, name, where)
        own = _OWN_FIELDS.issubset(task["data"])
        annotations.append([read_annotation(one, n, where, own_task=own) for n, one in enumerate(records)])
    for name in ("draft", "prediction"):
        if unread := sum(len(found) for task in tasks if isinstance(found := task.get(f"{name}s"), list)):
            FileNote.NOT_ANNOTATIONS.tell(n=unread, what=name, path=path)
    return with_annotations(table, annotations)


def unflatten(table: Table, answer_column: str | None) -> Table:
    """Convert a JSON-MIN or CSV export to a `StudioExport`. Any other table is returned as it is."""
    if isinstance(table, StudioExport) or not table.has(*_FLAT_MARKS):
        return table
    if answer_column is None:
        FileNote.ANSWER_COLUMN_UNKNOWN.tell(path=table.path)
        return table
    stamps = [name for name in table.columns.column_names if stamp_of({"from_name": name})]
    controls = list(filter(None, [answer_column, table.find(NO_ANSWER_CONTROL), *stamps]))
    fields, own, annotations = [*filter(table.has, _FLAT_FIELDS)], table.has(*_OWN_FIELDS), []
    table.used |= {*controls, *fields}
    for index, row in enumerate(table.columns.select(controls + fields).to_pylist()):
        result = [
            {"from_name": name, "value": value} for name in controls for value in _result_values(row[name])
        ]
        record = {_FLAT_FIELDS[name]: row[name] for name in fields} | {"result": result}
        records = [record] if result or as_text(row["annotation_id"]) else []
        annotations.append([read_annotation(one, index, table.where(index), own_task=own) for one in records])
    return with_annotations(table, annotations)


def _result_values(cell: Any) -> list[Any]:
    """Parse a cell of a flat export. A single choice is written as plain text, and anything else as JSON."""
    if isinstance(cell, str) and cell.startswith(("[{", '{"')):
        cell = unpacked(cell)
        if isinstance(cell, str):  # The JSON is damaged, and must not become the name of a class.
            return [None]
    values = cell if isinstance(cell, list) else [cell]
    return [v if isinstance(v, dict) else {"choices": [v]} for v in values if as_text(v).strip()]
