"""A Label Studio export: a table of its tasks' data, with each row's annotations beside it.

An export does not hold the project's form, so the text and the answers are found from the annotations.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.ingest.records import storable, table_of_records
from alloop.ingest.studio_annotations import Annotation, Part, objects, read_annotation
from alloop.ingest.table import Table, as_text
from alloop.wording import count, fold, listing

TASK_ID = "task_id"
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
    annotations: list[list[Annotation]] = field(default_factory=list)

    def answered(self) -> Iterator[Annotation]:
        # A skipped annotation still holds the pre-annotation, which is some model's guess.
        return (one for row in self.annotations for one in row if one.parts and not one.skipped)

    def parts(self) -> Iterator[Part]:
        return (part for annotation in self.answered() for part in annotation.parts)

    def name_content(self, wanted: Sequence[str]) -> None:
        """Give these names to the fields that clearly are the content. The last is the one annotated."""
        texts = [
            column.name
            for column in self.columns.schema
            if column.type in (pa.string(), pa.large_string())
            and column.name not in self.used
            and fold(column.name) != "id"
        ]
        targets = {part.target for part in self.parts() if part.kind} & set(texts)
        found = {name: self.find(name) for name in wanted}
        if len(targets) == 1 and not targets & set(found.values()):
            found[wanted[-1]] = targets.pop()
        missing = [name for name, column in found.items() if column is None]
        spare = [name for name in texts if name not in found.values()]
        if len(missing) == len(spare) == 1:
            found[missing[0]] = spare[0]
        names = {column: name for name, column in found.items() if column and column != self.find(name)}
        self.notes += [f"Read the field {old!r} of {self.path} as {new!r}." for old, new in names.items()]
        names |= {taken: f"user_{taken}" for name in names.values() if (taken := self.find(name))}
        self.columns = self.columns.rename_columns([names.get(n, n) for n in self.columns.column_names])

    def answer_control(self, kind: str, chosen: str | None) -> str | None:
        """The control that holds the answers: the `chosen` one, or the only one of this kind."""
        controls = list(dict.fromkeys(part.control for part in self.parts() if part.kind == kind))
        if named := [control for control in controls if chosen and fold(control) == fold(chosen)]:
            return named[0]
        if len(controls) > 1:
            raise AlloopError(
                f"{self.path} has answers to several questions: {listing(controls)}. Name the one to read: "
                "`--label-column` at init, or `label_column` in alloop.toml."
            )
        telling = ([part for part in one.parts if not part.says_no_answer] for one in self.answered())
        fits = [any(part.kind == kind for part in parts) for parts in telling if parts]
        if 2 * sum(fits) < len(fits):
            raise AlloopError(
                f"Most annotations in {self.path} have no {kind}. Spans need `--task qa`, and choices "
                '`--task classification`. To read only the texts: `--label-column ""`.'
            )
        return controls[0] if controls else None


def is_task(record: Any) -> bool:
    """Whether this is a task, as exported or as imported, and not a user's row with a field `data`."""
    if not (isinstance(record, dict) and isinstance(record.get("data"), dict)):
        return False
    return bool({"annotations", "completions"} & set(record)) or set(record) <= _IMPORTED_FIELDS


def read_tasks(path: Path, tasks: list[Any]) -> Table:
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

    export = StudioExport(**vars(table))
    for index, task in enumerate(tasks):
        where, name = table.where(index), "annotations" if "annotations" in task else "completions"
        records = objects({name: storable(task.get(name), where)}, name, where)
        export.annotations.append([read_annotation(record, n, where) for n, record in enumerate(records)])
    for name in ("draft", "prediction"):
        if unread := sum(len(found) for task in tasks if isinstance(found := task.get(f"{name}s"), list)):
            export.notes.append(f"Left out {count(unread, name)} in {path}: only annotations are labels.")
    # `--label-column` names a control, so each stands as a column that holds nothing.
    for control in dict.fromkeys(part.control for part in export.parts() if part.kind):
        if not export.find(control):
            export.columns = export.columns.append_column(control, pa.nulls(len(export)))
            export.used.add(control)
    return export


def unflatten(table: Table, answer_column: str | None) -> Table:
    """A JSON-MIN or CSV export as a `StudioExport`. Any other table is returned as it is."""
    if isinstance(table, StudioExport) or not set(_FLAT_MARKS) <= set(table.columns.column_names):
        return table
    if answer_column is None:
        table.notes.append(
            f"No labels were read from {table.path}, which looks like a Label Studio export. Name the "
            "column with the answers: `--label-column` at init, or `label_column` in alloop.toml."
        )
        return table
    export = StudioExport(**vars(table))
    controls = list(filter(None, [answer_column, table.find("no_answer")]))
    fields = [name for name in _FLAT_FIELDS if name in table.columns.column_names]
    export.used |= {*controls, *fields}
    for index, row in enumerate(table.columns.select(controls + fields).to_pylist()):
        result = [{"from_name": name, "value": value} for name in controls for value in _unpacked(row[name])]
        record = {_FLAT_FIELDS[name]: row[name] for name in fields} | {"result": result}
        annotated = result or as_text(row["annotation_id"])
        export.annotations.append([read_annotation(record, index, table.where(index))] if annotated else [])
    return export


def _unpacked(cell: Any) -> list[Any]:
    """A flat export's cell as the values of a result: one choice stands bare, and the rest is JSON."""
    if isinstance(cell, str) and cell.startswith(("[{", '{"')):
        try:
            cell = storable(json.loads(cell), "An answer")
        except (ValueError, RecursionError):
            return [None]
    values = cell if isinstance(cell, list) else [cell]
    return [v if isinstance(v, dict) else {"choices": [v]} for v in values if as_text(v).strip()]
