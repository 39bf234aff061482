"""What a user's files add to the log, and the annotations of a Label Studio export as votes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

import pandas as pd

from alloop.errors import InvalidAnswerError
from alloop.files.exports.studio_annotations import COPIED, NO_ANSWER_CONTROL, REJECTED, Annotation
from alloop.files.exports.studio_export import StudioExport
from alloop.files.table import as_text
from alloop.frames import FileRows, Log
from alloop.hashing import digest
from alloop.loop.intake.answers.corrections import overruled_notes, row_entries
from alloop.loop.intake.answers.members import withdrawn_blanks
from alloop.store.log import (
    Entry,
    Event,
    entries_table,
    latest_entries,
    never_recorded,
    resolve,
    unrecorded,
    with_entries,
)
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.wording import count, listing


def label_entries(task: Task, rows: FileRows, log: Log, notes: list[str]) -> list[Entry]:
    """The entries that say something new. A file that revisits items counts as if it were added alone."""
    entries = withdrawn_blanks(rows, log)
    for _, part in rows.groupby("file") if rows["named"].any() else [(0, rows)]:
        so_far, votes = with_entries(log, entries), part.reindex(columns=["votes"])["votes"]
        entries += row_entries(task, part[votes.isna()], so_far, notes)
        entries += (
            _new_votes([vote for each in votes.dropna() for vote in each], so_far) if votes.count() else []
        )
    if corrected := {entry.key for entry in entries if entry.source == Source.CORRECTION}:
        notes.append(f"Corrected {count(len(corrected), 'label')}. The log keeps the earlier ones.")
    notes += overruled_notes(task, entries, log)
    return entries


def _new_votes(votes: list[Entry], log: Log) -> list[Entry]:
    """What an export adds. An older one undoes nothing, and what `pull` has brought is no second vote."""
    logged = latest_entries(log).loc[lambda entries: entries["source"] == Source.IMPORT]
    times = dict(zip(logged["ref"], logged["answered_at"], strict=True))
    truths = set(logged.loc[logged["ground_truth"].eq(True), "ref"])
    judged = truths | set(logged.loc[logged["event"] == Event.DELETE, "ref"])
    pulled = log[(log["source"] != Source.IMPORT) & log["answered_at"].notna()]
    pulled_at = set(zip(pulled["key"], pulled["answered_at"], strict=True))
    twins = latest_entries(log).loc[lambda entries: entries["source"] == Source.LABEL_STUDIO]
    pulled_as = {_as_imported(entry["ref"]): entry for entry in twins.to_dict("records")}
    said = set(zip(log["key"], log["annotator"], log["value"], strict=True))
    unseen = set(never_recorded(votes, log))
    starred = {v.key for v in unseen if v.ground_truth and not _earlier(v.answered_at, times.get(v.ref))}
    latest: dict[str, Entry] = {}
    for vote in votes:
        known, last = vote.ref in times, times.get(vote.ref)
        verdict = vote.event == Event.DELETE or vote.ground_truth
        if _earlier(vote.answered_at, last) or (vote.key, vote.answered_at) in pulled_at:
            continue
        if twin := pulled_as.get(vote.ref):
            if _earlier(twin["answered_at"], vote.answered_at):  # an edit that no pull has brought yet
                kept = {name: twin[name] for name in ("source", "ref", "round", "review", "annotator")}
                latest[vote.ref], twin["answered_at"] = replace(vote, **kept), vote.answered_at
            continue
        # Where the times don't tell, a copy is the older if it was seen before, or lacks a verdict.
        undated = known and not _earlier(last, vote.answered_at)
        if vote.ref in truths and vote.key in starred:
            undated = False  # marking another as ground truth unmarks this one, and leaves its time
        if undated and (vote not in unseen or (vote.ref in judged and not verdict)):
            continue
        if not (verdict or vote.answered_at) and (vote.key, vote.annotator or "", vote.value) in said:
            continue
        # An answer that is no label is logged only to take back the label that it is in another export.
        if known or vote.event in (Event.LABEL, Event.DELETE):
            latest[vote.ref], times[vote.ref] = vote, vote.answered_at
            (judged.add if verdict else judged.discard)(vote.ref)
    return unrecorded(latest.values(), log)


def _as_imported(pulled_ref: str) -> str:
    """A pulled annotation's key, round and id, which an export of alloop's own tasks has too."""
    return "/".join(pulled_ref.split("/")[-3:])


def imported_twins(pulled: list[Entry], log: Log) -> list[Entry]:
    """Takes back the copies of these annotations that an export brought, so that each counts once."""
    refs = {_as_imported(entry.ref) for entry in pulled if entry.source == Source.LABEL_STUDIO}
    if not refs:
        return []
    twins = latest_entries(log).loc[lambda e: (e["source"] == Source.IMPORT) & (e["event"] == Event.LABEL)]
    rows = twins.loc[twins["ref"].isin(refs), ["key", "id", "ref"]].to_numpy()
    return [Entry(key, name, 0, Event.DELETE, Source.IMPORT, ref) for key, name, ref in rows]


def _earlier(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first < second


def read_votes(export: StudioExport, rows: FileRows, task: Task, notes: list[str]) -> pd.DataFrame:
    """For these rows of an export: `votes`, an entry for each annotation, and the majority's `value`."""
    chosen = task.settings.data.label_column
    if chosen == "":
        return pd.DataFrame({"value": pd.Series(index=rows.index, dtype="str")})
    control = export.answer_control(task.labels.kind, chosen)
    _note_unread(export, control, chosen or task.labels.column, notes)
    if task.has_classes:
        _meet_classes(export, control, rows, task, notes)

    refs = _refs(export, rows["key"])
    votes: list[list[Entry]] = []
    left_out: dict[str, list[int | str]] = defaultdict(list)
    for index, item in zip(rows.index, rows.to_dict("records"), strict=True):
        votes.append([_vote(one, next(refs), control, item, task) for one in export.annotations[index]])
        for vote in votes[-1]:
            if vote.event != Event.LABEL:
                # Without its details in brackets, a reason is the same for all that share it.
                left_out[re.sub(r" \(.*\)", "", vote.label or "")].append(export.row_numbers[index])
    for reason, places in left_out.items():
        where = f"{export.path}, {export.row_word} {listing(dict.fromkeys(places))}"
        notes.append(f"Left out {count(len(places), 'annotation')} ({where}): {reason}")

    outcome = resolve(entries_table([vote for row in votes for vote in row]).to_pandas(), task.labels.vote)
    if disputed := int(outcome["disputed"].sum()):
        notes.append(
            f"Annotators disagree on {count(disputed, 'item')} of {export.path}. The majority counts, with "
            f"{count(int(outcome['value'].isna().sum()), 'tie')} held back from training and testing."
        )
    values = rows["key"].map(outcome["value"]).astype("str")
    return pd.DataFrame({"value": values, "votes": pd.Series(votes, rows.index, object)})


def _refs(export: StudioExport, keys: "pd.Series[str]") -> Iterator[str]:
    """For each annotation of these rows in turn, a name that it has in any export."""
    names = export.columns.column_names
    sent = [export.values(name) if name in names else [None] * len(export) for name in ("key", "round")]
    seen = Counter[str]()
    for index, key in zip(keys.index, keys, strict=True):
        for annotation in export.annotations[index]:
            ref = f"{key}/{digest(annotation.identity)}"
            seen[ref] += 1
            if sent[0][index] == key and annotation.id:  # a task that alloop sent
                yield f"{key}/{as_text(sent[1][index])}/{annotation.id}"
            elif seen[ref] > 1 and not (annotation.annotator or annotation.answered_at):
                yield f"{ref}-{seen[ref]}"  # only its task tells it from the other votes on this text
            else:
                yield ref


def _note_unread(export: StudioExport, control: str | None, label_column: str, notes: list[str]) -> None:
    others = [part.control for part in export.parts() if part.control != control and not part.says_no_answer]
    if others:
        notes.append(f"Left out the answers to {listing(dict.fromkeys(others))} in {export.path}.")
    if (column := export.find(label_column)) and column not in export.used:
        notes.append(
            f"The labels of {export.path} are its annotations. The field {column!r} is kept as a column."
        )


def _meet_classes(
    export: StudioExport, control: str | None, rows: FileRows, task: Task, notes: list[str]
) -> None:
    """Add the new classes among the choices, or refuse them, as for a file's column of labels."""
    chosen = [
        (index, choice)
        for index in rows.index
        for annotation in export.annotations[index]
        for part in annotation.parts
        if part.control == control and not (annotation.skipped or annotation.rejected)
        for choice in part.choices + part.span_labels
    ]
    rows_of_choices = replace(export, row_numbers=[export.row_numbers[index] for index, _ in chosen])
    names, closed = [choice for _, choice in chosen], bool(task.settings.labels)
    task.classes.read(names, rows_of_choices, task.labels.column, notes, closed=closed)


def _vote(annotation: Annotation, ref: str, control: str | None, item: Item, task: Task) -> Entry:
    def entry(event: Event, label: str, value: str | None = None) -> Entry:
        details: dict[str, Any] = {
            "annotator": annotation.annotator,
            "seconds": annotation.seconds,
            "answered_at": annotation.answered_at,
            "ground_truth": annotation.ground_truth and event == Event.LABEL,
            "form": annotation.form,
        }
        return Entry(item["key"], item["id"], 0, event, Source.IMPORT, ref, value, label, **details)

    if annotation.skipped:
        return entry(Event.SKIP, "The annotator skipped the task.")
    if annotation.copied:
        return entry(Event.COPY, COPIED)
    if annotation.rejected:
        return entry(Event.DELETE, REJECTED)
    # The task reads the result as if its own form had made it.
    result = [
        {
            "from_name": task.labels.column if part.control == control else NO_ANSWER_CONTROL,
            "value": part.value,
        }
        | {"origin": part.origin}
        for part in annotation.parts
        if part.control == control or part.says_no_answer
    ]
    try:
        value = task.form.from_result(result, item)
    except InvalidAnswerError as error:
        return entry(Event.INVALID, str(error))
    if value is None and task.labels.is_set:  # other forms have no tick for "none"
        value = ""
    if value is None:
        return entry(Event.EMPTY, f"It was submitted with no {task.labels.column}.")
    return entry(Event.LABEL, task.labels.display(value, item), value)
