"""Reads and extends the log of all answers, `annotations.parquet/`, and derives the labels from it.

docs/team.md explains to users which answer becomes the label.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from alloop.frames import Log, among
from alloop.store.folder import Change
from alloop.store.names import Source
from alloop.store.schema import LOG, LOG_SCHEMA, Mark
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import fold

NO_CLASS = "-"  # The answer that no class fits the item. It is voted on like any other value.
UNKNOWN = "?"  # In a value that is a set, this precedes the classes that the answer says nothing about.

_VOTE, _GROUND_TRUTH, _DECISION = range(3)  # Only an item's answers of the highest rank count.

Agree = Callable[[str, str], bool]  # whether two values are the same answer
Vote = Callable[[list[str]], tuple[str | None, bool]]  # picks the winner among values, as `majority` does


class Event(StrEnum):
    """What an entry of the log records."""

    LABEL = "label"
    SKIP = "skip"
    EMPTY = "empty"  # submitted with nothing chosen
    INVALID = "invalid"  # not a valid answer for the task, and kept as it came
    REJECT = "reject"  # a reviewer rejected the annotation in Label Studio
    DELETE = "delete"  # the annotation with this ref was taken back, or rejected in an export
    DISCARD = "discard"  # the task was deleted unanswered
    WITHDRAW = "withdraw"  # the item went back to the pool unanswered
    COPY = "copy"  # Label Studio copied it from a prediction or another annotation, so it is nobody's answer


class Deletion(StrEnum):
    """The outcome for a pulled label that was deleted in Label Studio. `deletions.py` has the rule."""

    CORRECTION = "correction"  # one of a few deletions, so the label was dropped
    HELD = "held"  # one of many deletions, so the label counts until the user decides
    ACCEPTED = "accepted"  # the user had the label dropped
    KEPT = "kept"  # the user kept the label


PASSED_OVER = [Event.SKIP, Event.EMPTY, Event.INVALID, Event.REJECT, Event.DISCARD]


@dataclass(frozen=True)
class Entry:
    """A row of the log. A later entry with the same source and ref replaces an earlier one."""

    key: str
    id: str
    round: int
    event: Event
    source: Source
    ref: str
    value: str | None = None
    label: str | None = None
    annotator: str | None = None
    seconds: float | None = None
    suggestion: str | None = None
    answered_at: datetime | None = None
    review: bool = False
    ground_truth: bool = False  # as marked in Label Studio
    deletion: Deletion | None = None
    form: int | None = None  # for a set, the highest class id on the annotator's form, or 0 if it did not say


def entries_table(entries: Sequence[Entry]) -> pa.Table:
    """Return the entries as rows of the log, recorded at the present time."""
    return to_arrow(pd.DataFrame(map(vars, entries)).assign(recorded_at=datetime.now(UTC)), LOG_SCHEMA)


def append_entries(change: Change, entries: Sequence[Entry]) -> None:
    write_parquet(entries_table(entries), change.stage_part(LOG))


def with_entries(log: Log, entries: Sequence[Entry]) -> Log:
    """Return the log as it would be with these entries appended."""
    more = entries_table(entries).to_pandas()
    return pd.concat([log, more.assign(unmerged=more["value"])], ignore_index=True) if entries else log


def latest_entries(log: Log) -> Log:
    """Return the entries that no later entry has replaced."""
    return log.take(latest_rows(log))


def latest_rows(log: Log) -> NDArray[np.intp]:
    """Return the positions of the `latest_entries` in the log."""
    return _last_of_each(np.arange(len(log)), _codes(log, "source"), _codes(log, "ref"))


def _codes(log: Log, column: str) -> NDArray[np.intp]:
    """Number a column's distinct texts. A missing text gets -1."""
    return np.asarray(log[column].array.factorize()[0])


def unrecorded(entries: Iterable[Entry], log: Log) -> list[Entry]:
    """Return the entries that differ from their latest logged version, so a repeated read adds nothing."""
    entries = list(entries)
    return never_recorded(entries, latest_entries(log[among(log["ref"], [e.ref for e in entries])]))


def never_recorded(entries: Iterable[Entry], log: Log) -> list[Entry]:
    """Return the entries that match no logged version, not even a replaced one.

    This suits a source without timestamps, where an answer that was replaced is the sign of an older copy.
    """
    said = log[["source", "ref", "event", "value"]].fillna("").assign(marked=_marked(log, "ground_truth"))
    said = said.assign(form=log["form"].fillna(0))
    # If a label was held or kept after its annotation was deleted, the annotation's return counts as new.
    said = said[(log["event"] != Event.LABEL) | log["deletion"].isna()]
    known = set(said.itertuples(index=False, name=None))
    return [
        e
        for e in entries
        if (e.source, e.ref, e.event, e.value or "", e.ground_truth, e.form or 0) not in known
    ]


def _marked(log: Log, column: str) -> NDArray[np.bool_]:
    return log[column].to_numpy(bool, na_value=False) if column in log else np.zeros(len(log), bool)


def excluding(log: Log, names: Collection[str]) -> Log:
    """Add the column `excluded`, which marks the entries of the annotators with these case-folded names."""
    spellings = [name for name in log["annotator"].dropna().unique() if fold(name) in names] if names else []
    return log.assign(excluded=among(log["annotator"], spellings))


def counting_all(log: Log) -> Log:
    """Return the log as if no annotator were excluded, and no answer were set aside for an audit."""
    return log.assign(excluded=False, set_aside=False)


def set_aside_entries(log: Log) -> Log:
    """Return the labels that do not count because an audit needs blind ones. `blind.py` has the rule."""
    return log[_marked(log, "set_aside")]


def excluded_entries(log: Log) -> Log:
    return log[_marked(log, "excluded")]


def votes(log: Log) -> Log:
    """Return each voter's latest answer for each item, oldest first.

    The column `at` says when it was given, and `final` marks corrections and reviews. An `excluded` annotator
    has no vote, and an answer that is `set_aside` is none.
    """
    rows, ranks = _vote_rows(log)
    cast = log.iloc[rows]
    answered, recorded = cast["answered_at"], cast["recorded_at"]
    return cast.assign(at=answered.where(answered <= recorded, recorded), final=ranks == _DECISION)


def deciding_votes(log: Log) -> Log:
    """Return the newest decision for each item that has one, and all `votes` for the other items."""
    cast = votes(log)
    decisions = cast[cast["final"]].drop_duplicates("key", keep="last")
    return pd.concat([decisions, cast[~among(cast["key"], decisions["key"])]])


def _vote_rows(log: Log) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the positions of the `votes` in the log, and their ranks.

    Every command needs the votes, so this works on arrays, which are faster than data frames.
    """
    items, people, rows = _codes(log, "key"), _codes(log, "annotator"), latest_rows(log)
    void = _marked(log, "excluded") | _marked(log, "set_aside")
    rows = rows[(among(log["event"], [Event.LABEL]) & ~void)[rows]]
    # Clocks can be wrong, so no entry counts as logged before the one above it, or as answered after logging.
    recorded = np.maximum.accumulate(_instants(log["recorded_at"]))
    answered = _instants(log["answered_at"])
    rows = rows[np.lexsort((answered[rows], np.minimum(answered, recorded)[rows]))]
    decided = among(log["source"], [Source.CORRECTION]) | _marked(log, "review")
    ranks = np.where(decided, _DECISION, np.where(_marked(log, "ground_truth"), _GROUND_TRUTH, _VOTE))
    # A label with no annotator, such as an imported row, is a vote of its own.
    voters = np.where(people < 0, len(log) + np.arange(len(log)), people)
    rows = _last_of_each(rows, items, voters, ranks)
    return rows, ranks[rows]


def _last_of_each(rows: NDArray[np.intp], *codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Keep the last row of each group of rows that agree in all the codes. The order is preserved."""
    groups = np.ravel_multi_index([code[rows] for code in codes], [code.max(initial=0) + 1 for code in codes])
    return rows[~pd.Index(groups).duplicated(keep="last")]


def _instants(times: "pd.Series[Any]") -> NDArray[np.int64]:
    """Convert times to microseconds. An unknown time sorts after all others."""
    known = times.to_numpy("datetime64[us]")
    return np.where(np.isnat(known), np.iinfo(np.int64).max, known.view(np.int64))


def majority(ballot: list[str], agree: Agree = str.__eq__) -> tuple[str | None, bool]:
    """Return the winning value, or None on a tie, and whether the vote is disputed.

    Values that `agree` count for each other. The commonest of the leading values wins, and then the earliest.
    """
    exact = Counter(ballot)
    backing = {value: sum(n for other, n in exact.items() if agree(value, other)) for value in exact}
    most = max(backing.values())
    leaders = [value for value in exact if backing[value] == most]
    tied = not all(agree(first, second) for first in leaders for second in leaders)
    return None if tied else max(leaders, key=exact.__getitem__), min(backing.values()) < len(ballot)


def resolve(log: Log, vote: Vote = majority) -> pd.DataFrame:
    """Return, by key, each item's label as `value` (null on a tie) and whether its votes are `disputed`."""
    rows, ranks = _vote_rows(log)
    items, keys = log["key"].take(rows).factorize()
    answers, values = with_unknown(log).take(rows).factorize()
    highest, newest = np.zeros((2, len(keys)), np.intp)
    np.maximum.at(highest, items, ranks)
    places = np.arange(len(rows))
    np.maximum.at(newest, items, np.where(ranks == highest[items], places, 0))
    counted = (ranks == highest[items]) & ((ranks != _DECISION) | (places == newest[items]))

    winners, disputed = answers[newest], np.zeros(len(keys), bool)
    divided = counted & np.isin(items, items[counted & (answers != winners[items])])
    ballots: dict[int, list[str]] = {}
    for item, value in zip(items[divided].tolist(), values[answers[divided]].tolist(), strict=True):
        ballots.setdefault(item, []).append(value)
    voted: list[str | None] = []  # Voting on each part of a set can give a value that nobody gave.
    for item, ballot in ballots.items():
        winner, disputed[item] = vote(ballot)
        winners[item] = len(values) + len(voted)
        voted.append(winner)
    labels = pd.Index(values).append(pd.Index(voted, dtype="str")).array.take(winners)
    return pd.DataFrame({"value": labels, "disputed": disputed}, pd.Index(keys, name="key"))


def as_said(values: "pd.Series[str]") -> "pd.Series[str]":
    """Strip each value's `?` suffix, which lists the classes that it says nothing about."""
    return values.astype("str").str.replace(rf"\{UNKNOWN}.*", "", regex=True)


def with_unknown(log: Log) -> "pd.Series[str]":
    """Return each entry's value with the `?` suffix for the classes that were added after it."""
    return log["value"] + log["unknown"].fillna("") if "unknown" in log else log["value"]


def unknown_classes(log: Log, marks: Sequence[Mark], merged: Mapping[str, str]) -> "pd.Series[str]":
    """Return each entry's `?` suffix, which lists the classes that its annotator was not offered."""
    unknown, at = pd.Series("", log.index, dtype="str"), log["answered_at"].fillna(log["recorded_at"])
    form = log["form"]
    # A sheet with a column for each class shows what was asked. Its entries have a `form`, as a page's do.
    in_sheet = (log["source"] == Source.FILE) & form.isna()
    for mark in marks:
        for class_id in mark.added:
            # A batch file that was already out does not list the class, so only a person who uses the class
            # is known to have heard of it. If the lead announced it, earlier rows may predate the news.
            used = in_sheet & log["unmerged"].str.contains(rf"(?:^|[ :]){class_id}(?: |$)", na=False)
            by_person = used.groupby([log["round"], log["annotator"].fillna("")])
            learned = by_person.cummax() if mark.declared else by_person.transform("any")
            old_sheet = in_sheet & (log["round"] <= mark.rounds) & ~learned
            # A page in Label Studio keeps the form that it was loaded with, even after a class is added.
            old_page = (form < int(class_id)) & ((form > 0) | mark.stamped)
            unknown = unknown.mask(
                (at < mark.at) | old_sheet | old_page, unknown + UNKNOWN + merged.get(class_id, class_id)
            )
    return unknown


def former_labels(log: Log, vote: Vote) -> set[tuple[str, str]]:
    """Return the `former_values` without their `?` suffixes."""
    return {(key, value.partition(UNKNOWN)[0]) for key, value in former_values(log, vote)}


def former_values(log: Log, vote: Vote) -> set[tuple[str, str]]:
    """Return each key and value that was a label after some command, and so may be in an older export."""
    moments = log[["key", "recorded_at"]].drop_duplicates().rename(columns={"recorded_at": "moment"})
    # Each item's history up to each moment gets a key of its own, so that one call resolves them all.
    pasts = log.reset_index(names="position").merge(moments.reset_index(names="past"), on="key")
    pasts = pasts[pasts["recorded_at"] <= pasts["moment"]].sort_values("position", ignore_index=True)
    pasts = pasts.assign(key=pasts["past"].astype("str") + "/" + pasts["key"])
    pasts = pasts.assign(ref=pasts["key"] + pasts["ref"])
    # Merging classes can change the winner of a vote, so the votes are also counted as they were cast.
    merged = dict(log.loc[log["unmerged"] != log["value"], ["unmerged", "value"]].dropna().to_numpy())
    readings = [pasts, pasts.assign(value=pasts["unmerged"])] if merged else [pasts]
    if _marked(log, "excluded").any():  # An export may date from before an annotator was excluded.
        readings += [excluding(reading, ()) for reading in readings]
    if _marked(log, "set_aside").any():  # It may also date from before an audit asked about the item.
        readings += [reading.assign(set_aside=False) for reading in readings]
    return {
        (str(past).partition("/")[2], merged.get(value, value))
        for reading in readings
        for past, value in resolve(reading, vote)["value"].dropna().items()
    }
