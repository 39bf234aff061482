"""Reads the annotations in an annotation program's export as entries for the log."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

import pandas as pd

from alloop.annotation.label_studio.entries import annotation_entry
from alloop.files.exports.studio_export import StudioExport
from alloop.files.table import as_text
from alloop.frames import FileRows
from alloop.hashing import digest
from alloop.loop.intake.answers.unasked import unasked_questions
from alloop.notes.files import FileNote
from alloop.store.log import Entry, Event, entries_table, resolve
from alloop.store.names import Source
from alloop.tasks.base import Task


def read_votes(export: StudioExport, rows: FileRows, task: Task) -> pd.DataFrame:
    """Return an entry for each annotation of these rows (`votes`), and each row's majority `value`."""
    chosen = task.settings.data.label_column
    if chosen == "":
        return pd.DataFrame({"value": pd.Series(index=rows.index, dtype="str")})
    control = export.answer_control(task.labels.kind, chosen)
    _tell_unread(export, control, chosen or task.labels.column)
    if task.has_classes:
        _admit_classes(export, control, rows, task)

    refs, unasked = _refs(export, rows["key"]), unasked_questions(export, control, task)
    votes: list[list[Entry]] = []
    left_out: dict[str, list[int | str]] = defaultdict(list)
    for index, item in zip(rows.index, rows.assign(round=0).to_dict("records"), strict=True):
        read = partial(annotation_entry, task, control=control, item=item, source=Source.IMPORT)
        votes.append([read(one, ref=next(refs), unasked=unasked(one)) for one in export.annotations[index]])
        for vote in votes[-1]:
            if vote.event != Event.LABEL:
                left_out[_why_left_out(vote, task)].append(export.row_numbers[index])
    for reason, places in left_out.items():
        FileNote.ANNOTATIONS_UNUSABLE.tell(
            n=len(places), reason=reason, path=export.path, unit=export.row_word, rows=dict.fromkeys(places)
        )

    outcome = resolve(entries_table([vote for row in votes for vote in row]).to_pandas(), task.labels.vote)
    ties = int(outcome["value"].isna().sum())
    FileNote.ANNOTATORS_DISAGREE.tell_if_any(outcome["disputed"].sum(), path=export.path, ties=ties)
    values = rows["key"].map(outcome["value"]).astype("str")
    return pd.DataFrame({"value": values, "votes": pd.Series(votes, rows.index, object)})


def _why_left_out(vote: Entry, task: Task) -> str:
    if vote.event == Event.SKIP:
        return "The annotator skipped the task."
    if vote.event == Event.EMPTY:
        return f"It was submitted with no {task.labels.column}."
    return vote.label or ""


def _refs(export: StudioExport, keys: "pd.Series[str]") -> Iterator[str]:
    """Yield a ref for each annotation of these rows. An annotation has the same ref in every export."""
    names = export.columns.column_names
    sent = [export.values(name) if name in names else [None] * len(export) for name in ("key", "round")]
    seen = Counter[str]()
    for index, key in zip(keys.index, keys, strict=True):
        for annotation in export.annotations[index]:
            ref = f"{key}/{digest(annotation.identity)}"
            seen[ref] += 1
            if sent[0][index] == key and annotation.id:  # alloop sent this task.
                yield f"{key}/{as_text(sent[1][index])}/{annotation.id}"
            elif seen[ref] > 1 and not (annotation.annotator or annotation.answered_at):
                yield f"{ref}-{seen[ref]}"  # Only its task distinguishes it from other votes on this text.
            else:
                yield ref


def _tell_unread(export: StudioExport, control: str | None, label_column: str) -> None:
    others = [part.control for part in export.parts() if part.control != control and not part.says_no_answer]
    if others:
        FileNote.OTHER_CONTROLS.tell(controls=dict.fromkeys(others), path=export.path)
    if (column := export.find(label_column)) and column not in export.used:
        FileNote.LABEL_FIELD_KEPT.tell(path=export.path, column=column)


def _admit_classes(export: StudioExport, control: str | None, rows: FileRows, task: Task) -> None:
    """Add or refuse the new classes among the choices, in the same way as for a file's column of labels."""
    chosen = [
        (index, choice)
        for index in rows.index
        for annotation in export.annotations[index]
        for part in annotation.parts
        if part.control == control and not (annotation.skipped or annotation.rejected)
        for choice in part.choices + part.span_labels
    ]
    task.classes.read(chosen, export, task.labels.column)
