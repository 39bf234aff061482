"""Turns the labels in the files of one `init` or `add` into entries for the log."""

from collections import defaultdict
from itertools import combinations

from alloop.frames import FileRows, Log, among
from alloop.loop.intake.answers.authored import exported_answers
from alloop.loop.intake.answers.members import withdrawn_blanks
from alloop.loop.intake.answers.rows import row_answers
from alloop.loop.intake.answers.rule import admit, tell_overruled
from alloop.notes.intake import IntakeNote
from alloop.store.log import Entry, Event, latest_entries, with_entries, with_unknown
from alloop.store.names import Source
from alloop.tasks.base import Task


def label_entries(task: Task, rows: FileRows, log: Log) -> list[Entry]:
    """Return the new entries. If any file names known ids, the files are judged one after the other."""
    entries = withdrawn_blanks(rows, log)
    for _, part in rows.groupby("file") if rows["named"].any() else [(0, rows)]:
        so_far, annotations = with_entries(log, entries), part.reindex(columns=["votes"])["votes"]
        from_rows = admit(task, row_answers(task, part[annotations.isna()], so_far), so_far)
        _tell_disputes(task, [entry for entry in from_rows if entry.source == Source.IMPORT], so_far)
        entries += from_rows
        if votes := [vote for each in annotations.dropna() for vote in each]:
            entries += admit(task, exported_answers(votes, so_far), so_far)
    IntakeNote.CORRECTED.tell_if_any(
        len({entry.key for entry in entries if entry.source == Source.CORRECTION})
    )
    tell_overruled(task, entries, log)
    return entries


def _tell_disputes(task: Task, cast: list[Entry], log: Log) -> None:
    """Note how many items have different labels once these votes are counted."""
    values: dict[str, set[str]] = defaultdict(set)
    for entry in cast:
        values[entry.key].add(entry.value or "")
    voters = {(entry.key, entry.annotator) for entry in cast if entry.annotator}
    earlier = latest_entries(log[among(log["key"], list(values))]).loc[lambda e: e["event"] == Event.LABEL]
    for key, annotator, value in earlier[["key", "annotator"]].assign(value=with_unknown(earlier)).to_numpy():
        if (key, annotator) not in voters:  # A person's new vote replaces their earlier one.
            values[key].add(value)
    completed = task.labels.completed  # Two answers about different classes are not in dispute.
    IntakeNote.DISPUTED.tell_if_any(
        sum(
            any(completed(a, b) != completed(b, a) for a, b in combinations(each, 2))
            for each in values.values()
        )
    )
