"""Decides what happens to pulled labels whose annotations are deleted, or made unusable, in Label Studio.

A few deletions are taken as corrections, and their labels are dropped. Many deletions may be an accident, so
their labels are held until the user accepts the deletions or keeps the labels. The log's column `deletion`
records the outcome.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import pandas as pd

from alloop.frames import Log, among
from alloop.notes.batches import BatchNote
from alloop.store.log import Deletion, Entry, Event, latest_entries, with_entries
from alloop.store.names import Source

MOST_CORRECTIONS = 10
# Deletions this close in time count together, since `watch` may see one accident over several pulls.
WINDOW = timedelta(days=1)

# A reviewer rejects one annotation at a time, so a rejection is never an accident of this kind.
_DROPPING = [Event.DELETE, Event.INVALID, Event.EMPTY]


@dataclass(frozen=True)
class _Deleted:
    """An annotation that was pulled as a label, and that Label Studio no longer has as one."""

    label: Entry  # the annotation's last entry with a label
    latest: Entry  # its latest entry, which repeats the label while the label is held or kept
    seen: datetime  # when the latest entry was logged
    answered_again: bool


def are_many(deleted: int, total: int) -> bool:
    """Say whether the deletions are more than ten, or more than a quarter of the labels.

    One deletion never counts as many.
    """
    return deleted > max(1, min(MOST_CORRECTIONS, total // 4))


def guard_labels(entries: Sequence[Entry], log: Log, decision: Deletion | None = None) -> list[Entry]:
    """Return the entries to log for a pull's new `entries`, with the labels of a mass deletion held.

    `decision` is what the user chose for the deleted labels: `ACCEPTED`, `KEPT` or None.
    """
    drops = {entry.ref: entry for entry in entries if _drops_a_label(entry)}
    logged = {entry.ref: entry for entry in _entries(latest_entries(log[among(log["ref"], list(drops))]))}
    # Every deletion starts as a correction, unless an earlier pull has already handled it.
    result, fresh = {entry.ref: entry for entry in entries}, set()
    for ref, before in logged.items():
        if before.event != Event.LABEL:
            result[ref] = replace(drops[ref], deletion=before.deletion)
        elif before.deletion:
            del result[ref]
        else:
            result[ref] = replace(drops[ref], deletion=Deletion.CORRECTION)
            fresh.add(ref)

    after = with_entries(log, list(result.values()))
    deleted, since = _deleted(after), datetime.now(UTC) - WINDOW
    recent = [
        each
        for each in deleted
        if each.latest.deletion in (Deletion.CORRECTION, Deletion.HELD)
        and each.seen >= since
        and not each.answered_again
    ]
    verdicts = {
        each: Deletion.CORRECTION
        for each in deleted
        if each.latest.deletion == Deletion.HELD and each.answered_again
    }
    if decision:
        held, dropped = _unsettled(deleted, after)
        verdicts |= dict.fromkeys(recent + held + dropped, decision)
    elif fresh and are_many(len(recent), _labels_pulled(after)):
        verdicts |= {each: Deletion.HELD for each in recent if each.latest.deletion != Deletion.HELD}
    for each, verdict in verdicts.items():
        ref = each.label.ref
        kept = verdict in (Deletion.HELD, Deletion.KEPT)
        result[ref] = replace(each.label if kept else drops.get(ref) or _dropped(each), deletion=verdict)
    return list(result.values())


def tell_corrections(entries: Sequence[Entry]) -> None:
    """Note the labels that were dropped. `entries` are the new entries of items that lost their label."""
    ids = [entry.id for entry in entries if entry.deletion == Deletion.CORRECTION]
    BatchNote.LABELS_DROPPED.tell_if_any(len(ids), ids=ids)


def tell_decision(entries: Sequence[Entry], decision: Deletion | None) -> None:
    """Note how many deleted labels the user's decision applied to."""
    if decision and (settled := sum(entry.deletion == decision for entry in entries)):
        kind = BatchNote.DELETED_LABELS_KEPT if decision == Deletion.KEPT else BatchNote.DELETIONS_ACCEPTED
        kind.tell(n=settled)
    elif decision:
        BatchNote.NOTHING_TO_DECIDE.tell()


def tell_unsettled(log: Log) -> None:
    """Note the deletions that are waiting for the user's decision."""
    held, dropped = _unsettled(_deleted(log), log)
    BatchNote.LABELS_HELD.tell_if_any(len(held))
    BatchNote.LABELS_DROPPED_EARLIER.tell_if_any(len(dropped))


def _unsettled(deleted: list[_Deleted], log: Log) -> tuple[list[_Deleted], list[_Deleted]]:
    """Return the held labels, and the labels that a mass deletion dropped without a logged outcome."""
    waiting = [each for each in deleted if not each.answered_again]
    by_pull = defaultdict(list)
    for each in waiting:
        if each.latest.deletion is None:
            by_pull[each.seen].append(each)
    dropped = [
        each
        for seen, together in by_pull.items()
        if are_many(len(together), _labels_pulled(log[log["recorded_at"] <= seen]))
        for each in together
    ]
    return [each for each in waiting if each.latest.deletion == Deletion.HELD], dropped


def _deleted(log: Log) -> list[_Deleted]:
    """Find every annotation that was pulled as a label and is not a label in Label Studio any more."""
    touched = (log["source"] == Source.LABEL_STUDIO) & (
        log["event"].isin(_DROPPING) | log["deletion"].notna()
    )
    if not touched.any():
        return []
    log = log[among(log["key"], log.loc[touched, "key"])]
    before = log[(log["source"] == Source.LABEL_STUDIO) & ~log["event"].isin(_DROPPING)]
    pulled = latest_entries(before).loc[lambda entries: entries["event"] == Event.LABEL]
    last_labels = {entry.ref: entry for entry in _entries(pulled)}
    latest = latest_entries(log[among(log["ref"], pulled["ref"])])

    gone, answers = defaultdict(list), defaultdict(list)
    for entry, seen in zip(_entries(latest), latest["recorded_at"], strict=True):
        if entry.deletion or _drops_a_label(entry):
            gone[entry.key].append((entry, seen))
    firsts = log[log["event"] == Event.LABEL].drop_duplicates(["source", "ref"])
    for key, annotator, recorded in firsts[["key", "annotator", "recorded_at"]].itertuples(index=False):
        answers[key].append((annotator, recorded))

    deleted = []
    for key, of_item in gone.items():
        for entry, seen in of_item:
            label, later = last_labels[entry.ref], [name for name, at in answers[key] if at >= seen]
            # A label is replaced if its author answered again, or others gave as many answers as were lost.
            again = label.annotator in later or len(later) >= sum(at >= seen for _, at in of_item)
            deleted.append(_Deleted(label, entry, seen, again))
    return deleted


def _drops_a_label(entry: Entry) -> bool:
    return entry.source == Source.LABEL_STUDIO and entry.event in _DROPPING


def _dropped(deleted: _Deleted) -> Entry:
    entry = deleted.latest
    if entry.event != Event.LABEL:
        return entry
    return Entry(entry.key, entry.id, entry.round, Event.DELETE, entry.source, entry.ref, review=entry.review)


def _labels_pulled(log: Log) -> int:
    return int(
        log.loc[(log["source"] == Source.LABEL_STUDIO) & (log["event"] == Event.LABEL), "ref"].nunique()
    )


def _entries(rows: Log) -> list[Entry]:
    records: list[Any] = rows[[field.name for field in fields(Entry)]].to_dict("records")
    return [Entry(**{name: cell for name, cell in row.items() if pd.notna(cell)}) for row in records]
