"""Gives each new item its group, its place in the random order and its lane."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from alloop.errors import UsageError
from alloop.evaluation.lanes import DEFAULT_TEST_SIZE, default_quota, joins_test_lane
from alloop.files.stamps import PICKED_BY
from alloop.files.table import Table, as_text
from alloop.frames import FileRows, Items, Keyed, among
from alloop.hashing import uniform
from alloop.loop.goals.base import Goal
from alloop.notes.intake import IntakeNote
from alloop.settings import Settings
from alloop.store.names import OUT_OF_TURN, UNANSWERED, Lane, PickedBy
from alloop.store.schema import Segment, State
from alloop.wording import count, fold

LARGE_GROWTH = 0.2  # A pool that has grown by more than this share since its segment began starts another.

# How data sets name their splits, such as `test`, `testb`, `dev-1` and `validation_matched`.
_SPLITS = {
    Lane.TEST: r"test(ing|[ab])?",
    Lane.HELD_OUT: r"dev(elopment)?|val(id|idation)?|eval(uation)?|h[eo]ld.?out",
    Lane.AUDIT: r"audit",
}
# These items of a test lane were sent for being hard or likely positive, and would skew a plain score.
_NOT_AT_RANDOM = (*OUT_OF_TURN, PickedBy.WEIGHTED_TEST, PickedBy.RELEVANCE)


def marked_lanes(table: Table) -> "pd.Series[str]":
    """Return the lane that each row's `split` asks for, or null if the row may be trained on."""
    column = table.find("split")
    kind = table.columns[column].type if column else None
    if column is None or column in table.used or pa.types.is_nested(kind) or pa.types.is_binary(kind):
        return pd.Series(index=range(len(table)), dtype="str")
    table.name_numbers(column)
    cells = table.texts(column)
    lanes = cells.map({cell: _lane_named(cell) for cell in cells.unique()}).astype("str")
    if reasons := table.find(PICKED_BY):
        skewed = [as_text(reason) in _NOT_AT_RANDOM for reason in table.values(reasons)]
        lanes = lanes.mask((lanes == Lane.TEST) & np.array(skewed, bool), Lane.HELD_OUT)
    return lanes


def _lane_named(cell: str) -> str | None:
    named = (lane for lane, name in _SPLITS.items() if re.fullmatch(rf"({name})([\W\d_].*)?", fold(cell)))
    return next(named, None)


def marks_by_item(rows: Keyed) -> "pd.Series[str]":
    """Return, by key, the lanes of the `marked` rows that are not in the user's own test set."""
    marked = rows[rows["marked"].notna() & ~rows["own_test"]].drop_duplicates("key").set_index("key")
    return marked["marked"].mask(marked["marked"] == Lane.TEST, Lane.HELD_OUT)


def moved_lanes(marks: "pd.Series[str]", items: Items) -> dict[str, str]:
    """Return, by key, the new lane of each training item that a later file marks."""
    moved = marks[among(marks.index, items.loc[items["lane"] == Lane.TRAIN, "key"])]
    return dict(zip(moved.index, moved, strict=True))


def joining_lanes(rows: FileRows, items: Items, pooled: Items) -> dict[str, str]:
    """Return, by key, the lanes of items that were sent from a file, and join the pool as `rows` are added.

    Until the file is added, the items of its audit or its batch are outside the pool. An audit took no note
    of groups, so an unanswered item that has a group is held out.
    """
    sent = items[items["picked_by"].isin([PickedBy.AUDIT, PickedBy.UNLIKE])]
    sent = sent[~sent.index.isin(pooled.index) & among(sent["key"], rows["key"])]
    grouped = rows.loc[(rows["own_group"] != rows["key"]) | (rows["tie"] != rows["key"]), "key"]
    may_leak = among(sent["key"], grouped) & sent["state"].isin(UNANSWERED)
    return dict(zip(sent["key"], np.where(may_leak, Lane.HELD_OUT, Lane.TRAIN).tolist(), strict=True))


def place(new: FileRows, known: pd.DataFrame, state: State, goal: Goal) -> pd.DataFrame:
    """Return the `group`, `order`, `lane` and `segment` of new rows, and start a new segment if one is due.

    The rows have `key`, `own_group`, `tie`, `value` and `own_test`. An item that is `marked` for a lane goes
    there, and takes no part in the random split.
    """
    settings = goal.settings
    marks = marks_by_item(new.reindex(columns=["key", "marked", "own_test"]))
    new = new.assign(group=_groups(new, known), labeled=new["value"].notna())
    items = new.groupby("key").agg(
        group=("group", "first"), labeled=("labeled", "any"), own_test=("own_test", "any")
    )
    placed = known.drop_duplicates("key").set_index("key")[["group", "order", "lane", "segment"]]
    pooled = placed[placed["lane"].isin([Lane.TRAIN, Lane.TEST])]  # Only these count as its size.
    lanes = pooled.drop_duplicates("group").set_index("group")["lane"]
    items = items[~items.index.isin(placed.index)]
    apart = items.join(marks.rename("lane"), how="inner")
    items = items.drop(apart.index)

    pool_size = len(pooled) + len(items)
    new_segment = not state.segments or pool_size > (1 + LARGE_GROWTH) * state.segments[-1].pool_size
    free = items[~items["group"].isin(lanes.index)]
    if state.own_test:
        in_test, quota = items["own_test"], int(items["own_test"].sum())
    else:
        quota = _quota(len(items), state, settings) if new_segment else 0
        if new_segment:
            drawn, quota = goal.set_aside_tests(free, len(items), quota, state)
            # Small additions must join the test lane at this same rate, so that it stays a random sample.
            overall = (int(drawn.sum()) + int((placed["lane"] == Lane.TEST).sum())) / max(1, pool_size)
            state.lane_share = float(drawn.mean()) if drawn.any() else overall
        else:
            drawn = joins_test_lane(free["group"], state.lane_share, settings.seed) & ~free["group"].isin(
                free.loc[free["labeled"], "group"]
            )
        in_test = items["group"].map(lanes).eq(Lane.TEST) | drawn.reindex(items.index, fill_value=False)
        if in_test.sum() < quota:
            IntakeNote.TEST_LANE_SHORT.tell(n=int(in_test.sum()), wanted=quota)
    has_curve = state.rounds and (state.own_test or quota or any(each.test_quota for each in state.segments))
    if has_curve and len(items) and not new_segment:
        IntakeNote.RANDOM_ARM_SHORTER.tell()
    if new_segment:
        if has_curve:
            IntakeNote.NEW_SEGMENT.tell()
        state.segments.append(
            Segment(first_round=len(state.rounds) + 1, pool_size=pool_size, test_quota=quota)
        )

    items = pd.concat([items.assign(lane=np.where(in_test, Lane.TEST, Lane.TRAIN)), apart])
    items = items.assign(order=uniform(settings.seed, "order", items.index), segment=len(state.segments))
    return pd.concat([placed, items[placed.columns]]).loc[new["key"]].set_axis(new.index)


def _quota(new_items: int, state: State, settings: Settings) -> int:
    """Return how many test items a new segment should take."""
    chosen = settings.data.test_size
    if any(segment.test_quota for segment in state.segments):
        # Keeping the rate of the earlier segments keeps the test set a sample of the whole pool.
        rate = sum(segment.test_quota for segment in state.segments) / state.segments[-1].pool_size
        return min(round(rate * new_items), DEFAULT_TEST_SIZE if chosen is None else chosen)
    if chosen is not None and chosen >= max(1, new_items) and not state.segments:
        raise UsageError(
            f"A test set of {chosen:,} would leave none of the {count(new_items, 'item')} for training. "
            "Choose a smaller `--test-size`."
        )
    return default_quota(new_items) if chosen is None else chosen


def _groups(new: FileRows, known: pd.DataFrame) -> "pd.Series[str]":
    """Return each new row's group. Groups that share a text or a context join under an existing name."""
    from scipy.sparse import coo_array  # This is slow to import, and quick commands load this module.
    from scipy.sparse.csgraph import connected_components

    rows = pd.concat([known, new[["own_group", "tie"]]], ignore_index=True)
    nodes, names = pd.factorize(pd.concat([rows["own_group"], rows["tie"]]))
    links = coo_array((np.ones(len(rows)), (nodes[: len(rows)], nodes[len(rows) :])), shape=(len(names),) * 2)
    rows["linked"] = connected_components(links, directed=False)[1][nodes[: len(rows)]]
    # A row joins the group of a known row with the same `own_group`, or else that of any linked row.
    groups = (
        rows.groupby("own_group")["group"]
        .transform("first")
        .fillna(rows.groupby("linked")["group"].transform("first"))
    )
    groups = groups.fillna(rows.groupby("linked")["own_group"].transform("first"))
    return groups[len(known) :].set_axis(new.index)
