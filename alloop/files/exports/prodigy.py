"""What Prodigy's `db-out` writes: a row for each question that was accepted, rejected or ignored."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.exports.studio_annotations import read_annotation, result_of
from alloop.files.exports.studio_export import with_annotations
from alloop.files.kinds import TEXTS_ONLY
from alloop.files.nested import is_span, unpacked
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

ACCEPT, REJECT, IGNORE = VERDICTS = ("accept", "reject", "ignore")
_ANSWERS = ("accept", "label", "spans")  # the first that a row has is what it asks about
_MARKS = ("_input_hash", "_task_hash", "_view_id")
_DETAILS = ("answer", "options", "text", "_input_hash", "_annotator_id", "_session_id", "_timestamp")

Row = dict[str, Any]


def is_prodigy(table: Table) -> bool:
    names = set(table.columns.column_names)
    if "answer" not in names or not names & {*_ANSWERS, *_MARKS}:
        return False
    verdicts = {as_text(value) if not isinstance(value, bytes) else None for value in table.values("answer")}
    return bool(verdicts - {""}) and verdicts <= {"", *VERDICTS}


def read_prodigy(table: Table, chosen: str | None, *, whole_sets: bool = False) -> Table:
    """The accepted answers as annotations, or the table itself if the labels are in another column."""
    column = chosen and table.find(chosen)
    if column == "answer":
        verdicts = [None if verdict == IGNORE else verdict for verdict in table.values("answer")]
        FileNote.PRODIGY_UNDECIDED.tell_if_any(verdicts.count(None), path=table.path)
        table.put("answer", pa.array(verdicts, pa.large_string()))
    if column and column not in _ANSWERS:
        return table

    present = set(table.columns.column_names)
    answers = [column] if column else [name for name in _ANSWERS if name in present]
    # Beside a class, spans only show what a pattern matched.
    answers = [name for name in answers if name != "spans"] or answers
    rows = table.columns.select(answers + [name for name in _DETAILS if name in present]).to_pylist()
    views = table.values("_view_id") if "_view_id" in present else []
    if whole_sets and (
        ("label" in answers and any(row.get("accept") is None for row in rows)) or "ner" in views
    ):
        raise AlloopError(
            f"{table.path} has verdicts of yes or no on one label or span, which say nothing of the others. "
            f"Export what `textcat.manual`, `ner.manual` or `ner.correct` made. {TEXTS_ONLY}"
        )
    counts = Counter(row["answer"] for row in rows)
    FileNote.PRODIGY_REJECTED.tell_if_any(counts[REJECT], path=table.path, yes_or_no="label" in answers)
    FileNote.PRODIGY_IGNORED.tell_if_any(counts[IGNORE], path=table.path)
    FileNote.PRODIGY_UNANSWERED.tell_if_any(counts[None] + counts[""], path=table.path)

    records: list[list[Row]] = [[] for _ in rows]
    for index, row in enumerate(rows):
        yes_or_no = row.get("accept") is None and "label" in answers
        if row["answer"] == ACCEPT and answers and not yes_or_no:
            records[index].append(_record(row, answers[0], _marked(row)))
    if "label" in answers:
        for index, labels in _confirmed(table, rows).items():
            records[index].append(_record(rows[index], answers[0], labels))
    table.used |= {"answer", *answers}
    return with_annotations(
        table,
        [[read_annotation(r, index, table.where(index)) for r in row] for index, row in enumerate(records)],
    )


def _marked(row: Row) -> list[Any]:
    """The options or spans of a row. An option with a number for its id goes by what the annotator saw."""
    if row.get("accept") is None:
        return [span for span in _listed(row.get("spans")) if is_span(span)]
    options = [option for option in _listed(row.get("options")) if isinstance(option, dict)]
    shown = {as_text(option.get("id")): option.get("text") for option in options}
    return [(isinstance(one, int) and shown.get(str(one))) or one for one in _listed(row["accept"])]


def _confirmed(table: Table, rows: list[Row]) -> dict[int, list[str]]:
    """By a person's last row for a text: the labels that they accepted, unless as many rejected them."""
    latest: dict[tuple[str, str, str], int] = {}
    for index, row in enumerate(rows):
        if row["answer"] in (ACCEPT, REJECT) and row.get("accept") is None and row["label"] is not None:
            text = as_text(row.get("text") or row.get("_input_hash")) or f"row {index}"
            latest[text, as_text(row["label"]), _annotator(row) or f"row {index}"] = index
    margins: Counter[tuple[str, str]] = Counter()
    for (text, label, _), index in latest.items():
        margins[text, label] += 1 if rows[index]["answer"] == ACCEPT else -1
    accepted: dict[tuple[str, str], list[int]] = defaultdict(list)
    outvoted = 0
    for (text, label, annotator), index in latest.items():
        if rows[index]["answer"] == ACCEPT and margins[text, label] > 0:
            accepted[text, annotator].append(index)
        elif rows[index]["answer"] == ACCEPT:
            outvoted += 1
    FileNote.PRODIGY_OUTVOTED.tell_if_any(outvoted, path=table.path)
    return {max(indices): [rows[index]["label"] for index in indices] for indices in accepted.values()}


def _record(row: Row, control: str, answer: list[Any]) -> Row:
    try:
        moment = datetime.fromtimestamp(float(row["_timestamp"]), UTC).isoformat()
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        moment = None
    annotator = _annotator(row)
    return {
        "id": annotator and f"prodigy {annotator}",
        "completed_by": annotator,
        "created_at": moment,
        "result": result_of(control, answer, "text"),
    }


def _annotator(row: Row) -> str:
    return as_text(row.get("_annotator_id") or row.get("_session_id"))


def _listed(cell: Any) -> list[Any]:
    value = unpacked(cell)
    return value if isinstance(value, list) else [value] if as_text(value) else []
