"""Works out each item's state, label and lane from the pool, the log, the batches and the draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Batch, Items, Keyed, Log, among, places
from alloop.store.log import NO_CLASS, PASSED_OVER, Event, latest_rows
from alloop.store.names import SETTLED, Arm, ItemState, Lane, PickedBy
from alloop.store.schema import State

_PLACING = ("own_group", "tie")  # columns that only serve to keep groups on one side of the test split


def item_table(
    rows: pd.DataFrame,
    log: Log,
    labels: pd.DataFrame,
    batches: Batch,
    drawn: Keyed,
    review_rounds: Sequence[int],
) -> Items:
    """Build the table that `Snapshot.items` describes, with each item in the lane that the pool stores.

    `labels` is the result of `resolve` for the log, and `drawn` is the result of `drawn_in_order`.
    """
    # Every command needs this table, and in a small project joins are far slower than arrays. The arrays have
    # a slot for each key in the log or the batches. All other items share the last slot, -1.
    history = pd.concat([log["key"], batches["key"]], ignore_index=True)
    every_slot = places(pd.concat([history, drawn["key"]]), history)
    log_slots, batch_slots, drawn_slots = np.split(every_slot, [len(log), len(history)])

    def highest(slots: NDArray[np.int32], numbers: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
        found = np.full(len(history) + 1, -1, np.int64)
        np.maximum.at(found, slots, numbers)
        return found

    log_rounds, entries, events = log["round"].to_numpy(), latest_rows(log), log["event"]
    entries = entries[~np.isin(log_rounds[entries], review_rounds)]

    def latest_round(kinds: list[Event], *, excluded: bool = False) -> NDArray[np.int64]:
        chosen = entries[(among(events, kinds) & (log["excluded"].to_numpy() == excluded))[entries]]
        return highest(log_slots[chosen], log_rounds[chosen])

    batch_rounds = batches["round"].to_numpy()
    sendings = np.flatnonzero(~np.isin(batch_rounds, review_rounds))
    picks = sendings[~among(batches["arm"], [Arm.AGAIN])[sendings]]
    sending, picking = (highest(batch_slots[each], each) for each in (sendings, picks))
    sent_in, picked_in = (np.append(batch_rounds, -1)[each] for each in (sending, picking))
    drawn_in = highest(drawn_slots, drawn["round"].to_numpy(np.int64))
    withdrawn, excluded_in = latest_round([Event.WITHDRAW]), latest_round(list(Event), excluded=True)
    again = (excluded_in >= sent_in) & (excluded_in > withdrawn)
    label, values = np.append(places(history, labels.index), -1), labels["value"].array
    fits_none = np.append(np.asarray(values == NO_CLASS), False)[label]
    states = {
        ItemState.NO_CLASS: fits_none,
        ItemState.LABELED: np.append(~pd.isna(values), False)[label],
        ItemState.TIED: label >= 0,
        ItemState.SKIPPED: latest_round(PASSED_OVER) > np.maximum(withdrawn, excluded_in),
        ItemState.OUT: (sent_in > withdrawn) | again,
    }
    codes = np.select(list(states.values()), range(len(states)), len(states))

    firsts = np.flatnonzero(~rows["key"].duplicated().to_numpy())
    every = rows if len(firsts) == len(rows) else rows.take(firsts)
    slots = places(every["key"], history)
    columns = {name: every[name].array for name in every.columns.tolist() if name not in _PLACING} | {
        "round": picked_in.clip(0).astype(np.int32)[slots],
        "asked_in": sent_in.clip(0).astype(np.int32)[slots],
        "again": (again & (codes == list(states).index(ItemState.OUT)))[slots],
        "picked_by": batches["picked_by"].array.take(
            picking[slots], allow_fill=True, fill_value=PickedBy.IMPORT
        ),
        "drawn": ((drawn_in == picked_in) & (picked_in > 0))[slots],
        "value": values.take(np.where(fits_none, -1, label)[slots], allow_fill=True),
        "disputed": np.append(labels["disputed"].to_numpy(), False)[label][slots],
        "state": pd.Categorical.from_codes(
            codes[slots], pd.Index([*map(str, [*states, ItemState.UNLABELED])])
        ),
    }
    return pd.DataFrame(columns, every.index, copy=False)


def in_present_lanes(items: Items, rows: pd.DataFrame, state: State, not_blind: list[str]) -> Items:
    """Move each item from the lane that it joined, which the pool stores, to the lane that it is in today.

    `not_blind` is as in `Snapshot.not_blind`.
    """
    # A file's item that was sent for being unlike anything labelled joins training once it is answered. Until
    # then it stays outside the lanes, where no random draw waits for it.
    if (unlike := items["picked_by"] == PickedBy.UNLIKE).any():
        joins = unlike & (items["lane"] == Lane.AUDIT) & items["state"].isin(SETTLED)
        items = items.assign(lane=items["lane"].mask(joins, Lane.TRAIN))
    if state.spares_labels:
        imported = (items["picked_by"] == PickedBy.IMPORT) & (items["state"] == ItemState.LABELED)
        alone = (items["lane"] == Lane.TEST) & ~items["group"].duplicated(keep=False)
        items = items.assign(lane=items["lane"].mask(imported & alone, Lane.TRAIN))
    if state.screening:
        items = items.assign(lane=items["lane"].mask(items["lane"] == Lane.TEST, Lane.TRAIN))
    if (related := _related_to_tests(items, rows)).any():
        items = items.assign(lane=items["lane"].mask(related, Lane.HELD_OUT))
    # No model may train on the items of an audit of `route` or `shares`, unless they were withdrawn from it.
    # Only after a withdrawal can such an item have a label that is not blind.
    sent = (items["picked_by"] == PickedBy.AUDIT) & (items["state"] != ItemState.UNLABELED)
    audited = sent & (items["lane"] == Lane.TRAIN)
    if not_blind:
        audited &= ~among(items["key"], not_blind)
    return items.assign(lane=items["lane"].mask(audited, Lane.AUDIT)) if audited.any() else items


def _related_to_tests(items: Items, rows: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the training items that share a group or a context with a test item or a held-out item."""
    grouped = rows[(rows["own_group"] != rows["key"]) | (rows["tie"] != rows["key"])]
    if grouped.empty:
        return np.zeros(len(items), bool)
    apart = among(grouped["key"], items["key"][among(items["lane"], [Lane.TEST, Lane.HELD_OUT])])
    related = np.any([among(grouped[name], grouped[name][apart]) for name in _PLACING], axis=0)
    return among(items["key"], grouped["key"][related]) & among(items["lane"], [Lane.TRAIN])
