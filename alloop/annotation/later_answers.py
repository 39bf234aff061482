"""Keeps a review of a table's text from undoing the answers that came while it was out.

A reviewer starts from the cells that people had settled, and the reviewer's answer replaces all others. If
such a cell is corrected meanwhile, and the reviewer leaves it as it was sent, the correction has to stay.
"""

from dataclasses import replace

import pandas as pd

from alloop.frames import Log, among
from alloop.notes.batches import BatchNote
from alloop.store.log import Entry, deciding_votes, with_unknown
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.tasks.set_values import class_of, joined, only_classes, parts_of, unknown_of


def with_later_answers(task: Task, snapshot: Snapshot, entries: list[Entry]) -> list[Entry]:
    """Return the entries, with any later answer in each cell that a reviewer left as it was sent."""
    if not task.questions:
        return entries
    batches = snapshot.batches.dropna(subset="settled")
    batches = batches[among(batches["key"], [entry.key for entry in entries])]
    sent = {
        (key, int(number)): value for key, number, value in batches[["key", "round", "settled"]].to_numpy()
    }
    if not sent:
        return entries
    log = snapshot.log[among(snapshot.log["key"], batches["key"])]
    histories = {key: rows for key, rows in log.groupby("key")}  # noqa: C416 (`dict` would call `keys`)
    known = snapshot.with_content(snapshot.items[among(snapshot.items["key"], batches["key"])])
    items = {item["key"]: item for item in known.to_dict("records")}
    return [
        _updated(task, entry, sent[entry.key, entry.round], histories[entry.key], items[entry.key])
        if entry.value is not None and (entry.key, entry.round) in sent and entry.key in histories
        else entry
        for entry in entries
    ]


def _updated(task: Task, entry: Entry, sent: str, history: Log, item: Item) -> Entry:
    is_own = (history["ref"] == entry.ref).to_numpy()
    if pd.unique(with_unknown(history[~is_own]).dropna()).size < 2:  # Nobody else has changed anything.
        return entry

    def words(value: str, question: str) -> str | None:
        is_open = question in unknown_of(value)
        return None if is_open else task.labels.display(only_classes(value, [question]), item)

    def as_of(end: int) -> str:
        """Return the value that the entry gets after the first `end` rows of the text's history."""
        given, ballot = entry.value or "", with_unknown(deciding_votes(history[:end][~is_own[:end]])).tolist()
        if (later := task.labels.undisputed(ballot)) is None:
            return given
        stale = [
            each
            for each in task.questions
            if (before := words(sent, each)) is not None
            and words(given, each) == before
            and words(later, each) not in (None, before)
        ]
        kept = [part for part in parts_of(given) if class_of(part) not in stale]
        return joined([*kept, *only_classes(later, stale).split()], unknown_of(given)) if stale else given

    # An answer that was pulled before must be read as it was then, or it would pass for a new one.
    pulled = [
        end for end in is_own.nonzero()[0][::-1] if as_of(end) == history["value"].fillna("-").iloc[end]
    ]
    if (value := as_of(pulled[0] if pulled else len(history))) == entry.value:
        return entry
    if not pulled:
        BatchNote.LATER_ANSWERS_KEPT.tally([entry.id])
    return replace(entry, value=value, label=task.labels.display(value, item))
