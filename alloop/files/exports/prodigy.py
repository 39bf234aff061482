"""Reads Prodigy's `db-out` files, which have a row for each accepted, rejected or ignored question."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

from alloop.errors import AlloopError
from alloop.files.exports.studio_annotations import Annotation, read_annotation, result_of
from alloop.files.exports.studio_export import with_annotations
from alloop.files.kinds import TEXTS_ONLY
from alloop.files.nested import is_span, unpacked
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

ACCEPT, REJECT, IGNORE = VERDICTS = ("accept", "reject", "ignore")
_ANSWERS = ("accept", "label", "spans")  # a row asks about the first of these that it has
_MARKS = ("_input_hash", "_task_hash", "_view_id")
_DETAILS = ("answer", "options", "text", "_input_hash", "_annotator_id", "_session_id", "_timestamp")

Row = dict[str, Any]


def is_prodigy(table: Table) -> bool:
    if not (table.has("answer") and any(map(table.has, [*_ANSWERS, *_MARKS]))):
        return False
    verdicts = {as_text(value) if not isinstance(value, bytes) else None for value in table.values("answer")}
    return bool(verdicts - {""}) and verdicts <= {"", *VERDICTS}


def read_prodigy(table: Table, chosen: str | None, *, whole_sets: bool = False) -> Table:
    """Read the accepted answers as annotations.

    The table is returned as it is if `chosen`, the setting `label_column`, names another column. With
    `whole_sets`, each answer must give all of an item's labels, so yes-or-no verdicts are refused.
    """
    column = chosen and table.find(chosen)
    if column == "answer":
        verdicts = [None if verdict == IGNORE else verdict for verdict in table.values("answer")]
        FileNote.PRODIGY_UNDECIDED.tell_if_any(verdicts.count(None), path=table.path)
        table.put_texts("answer", verdicts)
    if column and column not in _ANSWERS:
        return table

    answers = [column] if column else [*filter(table.has, _ANSWERS)]
    # Beside a class, spans only show what a pattern matched.
    answers = [name for name in answers if name != "spans"] or answers
    rows = table.columns.select([*answers, *filter(table.has, _DETAILS)]).to_pylist()
    views = table.values("_view_id") if table.has("_view_id") else []
    has_verdicts = "label" in answers and any(row.get("accept") is None for row in rows)
    if whole_sets and (has_verdicts or "ner" in views):
        raise AlloopError(
            f"{table.path} has verdicts of yes or no on one label or span, which say nothing of the others. "
            f"Export what `textcat.manual`, `ner.manual` or `ner.correct` made. {TEXTS_ONLY}"
        )
    counts = Counter(row["answer"] for row in rows)
    FileNote.PRODIGY_REJECTED.tell_if_any(counts[REJECT], path=table.path, yes_or_no="label" in answers)
    FileNote.PRODIGY_IGNORED.tell_if_any(counts[IGNORE], path=table.path)
    FileNote.PRODIGY_UNANSWERED.tell_if_any(counts[None] + counts[""], path=table.path)

    confirmed = _confirmed(table, rows) if "label" in answers else {}
    annotations: list[list[Annotation]] = []
    for index, row in enumerate(rows):
        yes_or_no = row.get("accept") is None and "label" in answers
        accepted = row["answer"] == ACCEPT and answers and not yes_or_no
        answer = _marked(row) if accepted else confirmed.get(index)
        records = [] if answer is None else [_record(row, answers[0], answer)]
        annotations.append([read_annotation(record, index, table.where(index)) for record in records])
    table.used |= {"answer", *answers}
    return with_annotations(table, annotations)


def _marked(row: Row) -> list[Any]:
    """Return a row's chosen options or its spans. A numbered option is named by the text that was shown."""
    if row.get("accept") is None:
        return [span for span in _listed(row.get("spans")) if is_span(span)]
    options = [option for option in _listed(row.get("options")) if isinstance(option, dict)]
    shown = {as_text(option.get("id")): option.get("text") for option in options}
    return [(isinstance(one, int) and shown.get(str(one))) or one for one in _listed(row["accept"])]


def _confirmed(table: Table, rows: list[Row]) -> dict[int, list[str]]:
    """Return the labels that each person accepted for a text, keyed by the last of those rows.

    A label is left out if at least as many people rejected it.
    """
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
    """Build an annotation in Label Studio's form from a row and its answer."""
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
