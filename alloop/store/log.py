"""`annotations.parquet/`: the log of all that was ever answered, and the labels that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

import pandas as pd

from alloop.store.folder import Change
from alloop.store.schema import LOG, LOG_SCHEMA
from alloop.store.tables import to_arrow, write_parquet

IMPORT, CORRECTION = "import", "correction"  # the sources that are no annotation channel


class Event(StrEnum):
    LABEL = "label"
    SKIP = "skip"
    EMPTY = "empty"  # submitted with nothing chosen
    INVALID = "invalid"  # no label of the task; kept as it came
    DELETE = "delete"  # the annotation with this ref was taken back
    DISCARD = "discard"  # the task was deleted unanswered
    WITHDRAW = "withdraw"  # the item went back to the pool unanswered


PASSED_OVER = [Event.SKIP, Event.EMPTY, Event.INVALID, Event.DISCARD]


@dataclass(frozen=True)
class Entry:
    """A row of the log. A later entry with the same source and ref replaces an earlier one."""

    key: str
    id: str
    round: int
    event: Event
    source: str
    ref: str
    value: str | None = None
    label: str | None = None
    annotator: str | None = None
    seconds: float | None = None
    suggestion: str | None = None
    answered_at: datetime | None = None


def append_entries(change: Change, entries: Sequence[Entry]) -> None:
    frame = pd.DataFrame([vars(entry) for entry in entries]).assign(recorded_at=datetime.now(UTC))
    write_parquet(to_arrow(frame, LOG_SCHEMA), change.stage_part(LOG))


def standing(log: pd.DataFrame) -> pd.DataFrame:
    """The entries that no later one has replaced."""
    return log.drop_duplicates(["source", "ref"], keep="last")


def unrecorded(entries: Iterable[Entry], log: pd.DataFrame) -> list[Entry]:
    """The entries that say something new, so that reading a source twice changes nothing."""
    current = standing(log)[["source", "ref", "event", "value"]].fillna("")
    known = set(current.itertuples(index=False, name=None))
    return [
        entry for entry in entries if (entry.source, entry.ref, entry.event, entry.value or "") not in known
    ]


def resolve(log: pd.DataFrame) -> pd.DataFrame:
    """By key: `value`, the majority's label or null on a tie, and whether the votes are `disputed`."""
    labels = standing(log).loc[lambda entries: entries["event"] == Event.LABEL]
    corrected = labels["source"] == CORRECTION
    labels = labels[corrected | ~labels["key"].isin(labels.loc[corrected, "key"])]
    # An imported row has no annotator, and is a vote of its own.
    voter = labels["source"] + ":" + labels["annotator"].fillna(labels["ref"])
    votes = (
        labels.assign(voter=voter, at=labels["answered_at"].fillna(labels["recorded_at"]))
        .sort_values("at", kind="stable")
        .drop_duplicates(["key", "voter"], keep="last")
    )
    tally = votes.groupby(["key", "value"]).size().rename("votes").reset_index()
    tally["disputed"] = tally.duplicated("key", keep=False)
    leaders = tally[tally["votes"] == tally.groupby("key")["votes"].transform("max")]
    leaders = leaders.assign(value=leaders["value"].mask(leaders.duplicated("key", keep=False)))
    return leaders.drop_duplicates("key").set_index("key")[["value", "disputed"]]
