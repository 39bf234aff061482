"""`annotations.parquet/`: the log of all that was ever answered, and the labels that follow from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

import numpy as np
import pandas as pd

from alloop.store.folder import Change
from alloop.store.schema import LOG, LOG_SCHEMA
from alloop.store.tables import to_arrow, write_parquet

IMPORT, CORRECTION, OWN = "import", "correction", "alloop"  # the sources that are no annotation channel

Agree = Callable[[str, str], bool]  # whether two values are the same answer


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
    review: bool = False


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
    return [e for e in entries if (e.source, e.ref, e.event, e.value or "") not in known]


def votes(log: pd.DataFrame) -> pd.DataFrame:
    """Each voter's latest label for each item, oldest first. Corrections and reviews are `final`."""
    labels = standing(log).loc[lambda entries: entries["event"] == Event.LABEL]
    labels = labels.assign(
        # A label with no annotator, such as an imported row, is a vote of its own.
        voter=labels["annotator"].fillna(labels["source"] + ":" + labels["ref"]),
        at=labels["answered_at"].fillna(labels["recorded_at"]),
        final=(labels["source"] == CORRECTION) | labels["review"].eq(True),
    )
    return labels.sort_values("at", kind="stable").drop_duplicates(["key", "voter", "final"], keep="last")


def resolve(log: pd.DataFrame, agree: Agree = str.__eq__) -> pd.DataFrame:
    """By key: `value`, the majority's label or null on a tie, and whether the votes are `disputed`."""
    cast = votes(log)
    final = cast[cast["final"]].drop_duplicates("key", keep="last")
    cast = pd.concat([final, cast[~cast["key"].isin(final["key"])]])
    distinct = cast.drop_duplicates(["key", "value"])
    resolved = distinct.drop_duplicates("key").set_index("key")[["value"]].assign(disputed=False)
    divided = cast[cast["key"].isin(distinct.loc[distinct.duplicated("key"), "key"])]
    if len(divided):
        ballots: dict[str, list[str]] = {}
        for key, value in zip(divided["key"], divided["value"], strict=True):
            ballots.setdefault(key, []).append(value)
        winners, disputes = zip(*(_majority(ballot, agree) for ballot in ballots.values()), strict=True)
        resolved.loc[list(ballots), "value"] = pd.array(list(winners), dtype="str")
        resolved.loc[list(ballots), "disputed"] = np.array(disputes)
    return resolved


def _majority(ballot: list[str], agree: Agree) -> tuple[str | None, bool]:
    """Among answers that match, the one given most often wins, and then the earliest."""
    exact = Counter(ballot)
    backing = {value: sum(n for other, n in exact.items() if agree(value, other)) for value in exact}
    leaders = [value for value in exact if backing[value] == max(backing.values())]
    tied = not all(agree(first, second) for first in leaders for second in leaders)
    return None if tied else max(leaders, key=exact.__getitem__), min(backing.values()) < len(ballot)
