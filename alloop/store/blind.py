"""Tells blind answers from those that were given beside a suggestion. See docs/routing.md.

People who see a suggestion tend to accept it, so their answer would flatter the model. No test item is ever
sent with one, and no item joins the test lane later. But an audit draws from items that may have had one.
"""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Batch, Log, among
from alloop.store.log import Event
from alloop.store.names import Arm, Source


def beside_suggestion(log: Log, batches: Batch) -> NDArray[np.bool_]:
    """Mark the labels in the log that were given with a suggestion in view, or that may have been."""
    offers = batches[batches["suggestion"].notna() & among(batches["key"], log["key"])]
    rounds, values = (set(zip(offers["key"], offers[name], strict=True)) for name in ("round", "suggestion"))

    def is_beside(key: str, number: int, source: str, ref: str, value: str) -> bool:
        if source == Source.CORRECTION:
            # A correction is deliberate, but one that only restores the suggestion may be from the old batch.
            return (key, value) in values
        if source != Source.IMPORT:
            return (key, number) in rounds
        # An export of alloop's tasks has the round in each ref. Any other file could be made from any batch.
        exported = re.fullmatch(r"([^/]+)/(\d{1,9})/[^/]+", ref)
        return (key, int(exported[2])) in rounds if exported and exported[1] == key else True

    marked = np.array(among(log["key"], offers["key"]) & among(log["event"], [Event.LABEL]))
    labels = log.loc[marked, ["key", "round", "source", "ref", "value"]].to_numpy()
    marked[marked.nonzero()] = [is_beside(*label) for label in labels]
    return marked


def set_aside(log: Log, batches: Batch) -> NDArray[np.bool_]:
    """Mark the labels that do not count, because they are not blind and an audit has asked about their item.

    They count again if the item is withdrawn from the audit with no blind answer.
    """
    picks = batches[~among(batches["arm"], [Arm.AGAIN, Arm.REVIEW])].drop_duplicates("key", keep="last")
    audited_in = picks.loc[picks["arm"] == Arm.AUDIT].set_index("key")["round"]
    entries = log[among(log["key"], audited_in.index)]
    is_since = entries["round"] >= audited_in.reindex(entries["key"]).to_numpy()
    since = entries[is_since & ~entries["review"].eq(True)]
    withdrawn, answered = (
        pd.Index(since.loc[since["event"] == event, "key"]) for event in (Event.WITHDRAW, Event.LABEL)
    )
    marked = np.array(among(log["key"], audited_in.index.difference(withdrawn.difference(answered))))
    marked[marked.nonzero()] = beside_suggestion(log[marked], batches)
    return marked
