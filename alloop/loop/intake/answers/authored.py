"""Finds the facts that the rule needs about an answer that has an author, or its own place in a batch.

Such an answer is compared with the same author's earlier answers, and is never a correction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from alloop.frames import FileRows, Log
from alloop.hashing import digest
from alloop.loop.intake.answers.rule import Answer
from alloop.store.log import (
    Entry,
    Event,
    counting_all,
    latest_entries,
    never_recorded,
    unrecorded,
    votes,
    with_unknown,
)
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.wording import fold

_IDENTITY = ("source", "ref", "round", "review", "annotator")  # the fields that an edit leaves as they are


def pulled_answers(entries: Sequence[Entry], log: Log) -> Iterator[Answer]:
    """Yield the answers that a channel collected. Only a file can be an older copy."""
    changed = set(unrecorded(entries, log))
    in_files = [entry for entry in entries if entry.source == Source.FILE]
    unseen = set(never_recorded(in_files, log) if in_files else ())
    for entry in entries:
        if entry.source == Source.FILE:
            yield Answer(entry, differs=entry in changed, is_old=entry not in unseen)
        elif entry in changed:
            yield Answer(entry, differs=True)


def signed_answers(task: Task, rows: FileRows, log: Log) -> Iterator[Answer]:
    """Yield the answers of rows that name their annotator. A person's last row for an item counts."""
    labels, names = task.labels, {fold(name): name for name in log["annotator"].dropna().unique()}
    spellings = {name: names.setdefault(fold(name), name) for name in rows["annotator"].unique()}
    last: dict[tuple[int, str, str], dict[Any, Any]] = {}
    for row in rows.assign(annotator=rows["annotator"].map(spellings)).to_dict("records"):
        if above := last.pop(place := (row["file"], row["key"], row["annotator"]), None):
            row["value"] = labels.completed(row["value"], above["value"])
        last[place] = row
    cast = _present_votes(log)
    present, ever = _who_said_what(cast), _who_said_what(log)
    present_values, all_values = _values_by_voter(cast), _values_by_voter(log)
    earlier = {voter: values[-1] for voter, values in present_values.items()}
    for (_, key, name), row in last.items():
        # A vote keeps what the person said before about the classes that the row says nothing about.
        given = row["value"]
        value = labels.completed(given, earlier.get((key, name), given))
        # Ruling out a class that was added after a vote is new information, though the set is unchanged.
        if row["rules_out"]:
            is_present, is_old = (
                any(labels.repeats(given, each) for each in values.get((key, name), ()))
                for values in (present_values, all_values)
            )
        else:
            readings = {(key, name, given), (key, name, value)}
            is_present, is_old = not readings.isdisjoint(present), not readings.isdisjoint(ever)
        if not is_old:
            earlier[key, name] = value
        ref, label = f"{key}/by/{digest(fold(name))}", labels.display(value, row)
        vote = Entry(key, row["id"], 0, Event.LABEL, Source.IMPORT, ref, value, label, name)
        yield Answer(vote, differs=not is_present, is_old=is_old)


def _values_by_voter(log: Log) -> dict[tuple[str, str], list[str]]:
    """Return each person's values for each item, by key and name, with their `?` suffixes."""
    found = defaultdict(list)
    signed = log.dropna(subset=["annotator", "value"])
    for key, name, value in zip(signed["key"], signed["annotator"], with_unknown(signed), strict=True):
        found[key, name].append(value)
    return found


def exported_answers(annotations: Sequence[Entry], log: Log) -> Iterator[Answer]:
    """Yield the answers for an export's annotations, which have the same ref in every export."""
    versions, ever = _Versions(annotations, log), _who_said_what(log)
    newest: dict[str, Entry] = {}
    older: list[Entry] = []
    for annotation in annotations:
        # An annotation without a time, a rejection or a ground truth mark is like a row with an annotator.
        is_like_row = annotation.annotator and not (annotation.answered_at or _has_verdict(annotation))
        said = (annotation.key, annotation.annotator, annotation.value)
        if versions.has_later(annotation) or (is_like_row and said in ever):
            older.append(annotation)
        # A skipped or unusable annotation is logged only to cancel the label that it had in another export.
        elif annotation.event in (Event.LABEL, Event.DELETE) or versions.knows(annotation):
            newest[annotation.ref] = versions.advance_to(annotation)
    present = {(key, value) for key, _, value in _who_said_what(_present_votes(log))}
    for entry in older:
        differs = entry.event == Event.LABEL and (entry.key, entry.value) not in present
        yield Answer(entry, differs, is_old=True)
    changed = set(unrecorded(newest.values(), log))
    for entry in newest.values():
        yield Answer(entry, differs=entry in changed, is_counted=entry not in changed)


class _Versions:
    """The latest known version of each annotation, whether it came from an export or from `pull`."""

    def __init__(self, annotations: Sequence[Entry], log: Log) -> None:
        latest = latest_entries(log)
        imported, pulled = (latest[latest["source"] == each] for each in (Source.IMPORT, Source.LABEL_STUDIO))
        self._pulled = {_as_exported(entry["ref"]): entry for entry in pulled.to_dict("records")}
        self._times = dict(zip(imported["ref"], imported["answered_at"], strict=True))
        self._truths = set(imported.loc[imported["ground_truth"].eq(True), "ref"])
        self._judged = self._truths | set(imported.loc[imported["event"] == Event.DELETE, "ref"])
        dated = log[(log["source"] != Source.IMPORT) & log["answered_at"].notna()]
        self._pulled_at = set(zip(dated["key"], dated["answered_at"], strict=True))
        self._unseen = set(never_recorded(annotations, log))
        self._newly_marked = {
            each.key for each in self._unseen if each.ground_truth and not self._is_dated_earlier(each)
        }

    def knows(self, annotation: Entry) -> bool:
        return annotation.ref in self._times or annotation.ref in self._pulled

    def has_later(self, annotation: Entry) -> bool:
        """Whether the project has this version of the annotation already, or one that came after it."""
        ref, time = annotation.ref, annotation.answered_at
        if self._is_dated_earlier(annotation) or (annotation.key, time) in self._pulled_at:
            return True
        if pulled := self._pulled.get(ref):
            return not _before(pulled["answered_at"], time)
        if ref not in self._times or _before(self._times[ref], time):
            return False
        # Marking another annotation as ground truth unmarks this one, and leaves its time as it was.
        if ref in self._truths and annotation.key in self._newly_marked:
            return False
        # The times are equal or unknown, so this version is older if it was seen before or lacks the verdict.
        return annotation not in self._unseen or (ref in self._judged and not _has_verdict(annotation))

    def advance_to(self, annotation: Entry) -> Entry:
        """Take this as the latest version, and return the entry that replaces the earlier one in the log."""
        if pulled := self._pulled.get(annotation.ref):  # It was edited after the last pull.
            pulled["answered_at"] = annotation.answered_at
            return replace(annotation, **{name: pulled[name] for name in _IDENTITY})
        self._times[annotation.ref] = annotation.answered_at
        (self._judged.add if _has_verdict(annotation) else self._judged.discard)(annotation.ref)
        return annotation

    def _is_dated_earlier(self, annotation: Entry) -> bool:
        return _before(annotation.answered_at, self._times.get(annotation.ref))


def imported_twins(pulled: list[Entry], log: Log) -> list[Entry]:
    """Return entries that cancel the imported copies of these pulled annotations, so each counts once."""
    refs = {_as_exported(entry.ref) for entry in pulled if entry.source == Source.LABEL_STUDIO}
    if not refs:
        return []
    twins = latest_entries(log).loc[lambda e: (e["source"] == Source.IMPORT) & (e["event"] == Event.LABEL)]
    rows = twins.loc[twins["ref"].isin(refs), ["key", "id", "ref"]].to_numpy()
    return [Entry(key, name, 0, Event.DELETE, Source.IMPORT, ref) for key, name, ref in rows]


def _as_exported(pulled_ref: str) -> str:
    """Return a pulled annotation's key, round and id, which are its ref in an export of alloop's tasks."""
    return "/".join(pulled_ref.split("/")[-3:])


def _has_verdict(annotation: Entry) -> bool:
    """Say whether a reviewer rejected the annotation, or it is marked as ground truth."""
    return annotation.event == Event.DELETE or annotation.ground_truth


def _before(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first < second


def _present_votes(log: Log) -> Log:
    """Return the votes with the excluded and set-aside ones, so that sending one again is a repeat."""
    return votes(counting_all(log))


def _who_said_what(log: Log) -> set[tuple[str, str, str | None]]:
    return set(zip(log["key"], log["annotator"], log["value"], strict=True))
