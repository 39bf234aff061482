"""Gives each new item its group, its place in the random order and its lane."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alloop.errors import UsageError
from alloop.evaluation.lanes import (
    DEFAULT_TEST_SIZE,
    FEW_LABELS,
    default_quota,
    draw_test_lane,
    joins_test_lane,
    lane_size,
)
from alloop.frames import FileRows, Pooled
from alloop.hashing import uniform
from alloop.settings import Settings
from alloop.store.names import Lane
from alloop.store.schema import Segment, State
from alloop.wording import count

LARGE_GROWTH = 0.2  # since the segment began


def place(new: FileRows, known: Pooled, state: State, settings: Settings, notes: list[str]) -> pd.DataFrame:
    """`group`, `order`, `lane` and `segment` for rows with `key`, `own_group`, `tie`, `value`, `own_test`."""
    new = new.assign(group=_groups(new, known, notes), labeled=new["value"].notna())
    items = new.groupby("key").agg(
        group=("group", "first"), labeled=("labeled", "any"), own_test=("own_test", "any")
    )
    placed = known.drop_duplicates("key").set_index("key")[["group", "order", "lane", "segment"]]
    pooled = placed[placed["lane"] != Lane.AUDIT]  # what a file's audit brought is no growth of the pool
    lanes = pooled.drop_duplicates("group").set_index("group")["lane"]
    items = items[~items.index.isin(placed.index)]

    pool_size = len(pooled) + len(items)
    new_segment = not state.segments or pool_size > (1 + LARGE_GROWTH) * state.segments[-1].pool_size
    free = items[~items["group"].isin(lanes.index)]
    if state.own_test:
        in_test, quota = items["own_test"], int(items["own_test"].sum())
        _note_shared_groups(items, placed, notes)
    else:
        quota = _quota(len(items), state, settings) if new_segment else 0
        if new_segment:
            size = lane_size(len(items), quota, weighted=bool(settings.positive))
            drawn = draw_test_lane(free, size, settings.seed)
            if settings.positive and free["labeled"].sum() < FEW_LABELS:
                state.spares_labels |= not state.segments
                drawn &= ~free["group"].isin(free.loc[free["labeled"], "group"])
                quota = min(quota, max(int(drawn.sum()), quota - int(free["labeled"].sum())))
            # Small additions join this segment, and its lane is a random draw only if they join at its rate.
            overall = (int(drawn.sum()) + int((placed["lane"] == Lane.TEST).sum())) / pool_size
            state.lane_share = float(drawn.mean()) if drawn.any() else overall
        else:
            drawn = joins_test_lane(free["group"], state.lane_share, settings.seed) & ~free["group"].isin(
                free.loc[free["labeled"], "group"]
            )
        in_test = items["group"].map(lanes).eq(Lane.TEST) | drawn.reindex(items.index, fill_value=False)
        if in_test.sum() < quota:
            notes.append(
                f"Only {count(int(in_test.sum()), 'item')} could be set aside for testing, not {quota:,}: "
                "the groups are too large, or copies of one text join them."
            )
    if state.rounds and len(items) and not new_segment:
        notes.append(
            "New items join the random order, so the random arm is shorter until the next batches fill it in."
        )
    if new_segment:
        if state.rounds:
            notes.append("The pool has grown by over a fifth, so the curve starts a new segment.")
        state.segments.append(
            Segment(first_round=len(state.rounds) + 1, pool_size=pool_size, test_quota=quota)
        )

    items = items.assign(
        order=uniform(settings.seed, "order", items.index),
        lane=np.where(in_test, Lane.TEST, Lane.TRAIN),
        segment=len(state.segments),
    )
    return pd.concat([placed, items[placed.columns]]).loc[new["key"]].set_axis(new.index)


def _quota(new_items: int, state: State, settings: Settings) -> int:
    chosen = settings.data.test_size
    if any(segment.test_quota for segment in state.segments):
        # At the rate of the earlier segments, so that the test set stays a sample of the whole pool.
        rate = sum(segment.test_quota for segment in state.segments) / state.segments[-1].pool_size
        return min(round(rate * new_items), DEFAULT_TEST_SIZE if chosen is None else chosen)
    if chosen is not None and chosen >= new_items and not state.segments:
        raise UsageError(
            f"A test set of {chosen:,} would leave none of the {count(new_items, 'item')} for training. "
            "Choose a smaller `--test-size`."
        )
    return default_quota(new_items) if chosen is None else chosen


def _groups(new: FileRows, known: Pooled, notes: list[str]) -> "pd.Series[str]":
    """Each new row's group. Groups that share a text or a context become one, and keep a name they had."""
    rows = pd.concat([known, new[["own_group", "tie"]]], ignore_index=True)
    nodes, names = pd.factorize(pd.concat([rows["own_group"], rows["tie"]]))
    links = coo_array((np.ones(len(rows)), (nodes[: len(rows)], nodes[len(rows) :])), shape=(len(names),) * 2)
    rows["linked"] = connected_components(links, directed=False)[1][nodes[: len(rows)]]
    lanes = rows.groupby("linked")["lane"].transform("nunique")
    if bridging := int((lanes[len(known) :] > 1).sum()):
        notes.append(
            f"{count(bridging, 'new row')} link groups that are already on both sides of the test split. "
            "No item moves, and none is both trained and tested on."
        )
    # A known row of its own group says most about where a row belongs.
    groups = (
        rows.groupby("own_group")["group"]
        .transform("first")
        .fillna(rows.groupby("linked")["group"].transform("first"))
    )
    groups = groups.fillna(rows.groupby("linked")["own_group"].transform("first"))
    return groups[len(known) :].set_axis(new.index)


def _note_shared_groups(items: pd.DataFrame, placed: pd.DataFrame, notes: list[str]) -> None:
    tested = pd.concat(
        [items.loc[items["own_test"], "group"], placed.loc[placed["lane"] == Lane.TEST, "group"]]
    )
    if shared := int((~items["own_test"] & items["group"].isin(tested)).sum()):
        notes.append(
            f"Your test set shares groups with {count(shared, 'pool item')}, which may flatter scores."
        )
