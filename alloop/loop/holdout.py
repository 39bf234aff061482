"""Which items of the test lane are due to be labelled."""

import pandas as pd

from alloop.loop.workspace import Workspace
from alloop.store.schema import TEST
from alloop.store.snapshot import ItemState

_TAKEN = [ItemState.LABELED, ItemState.OUT]


def can_grow(workspace: Workspace) -> bool:
    """Whether raising `test_size` draws on the reserve."""
    return len(workspace.state.segments) == 1 and not workspace.state.own_test


def due_and_reserve(workspace: Workspace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lane's unlabeled items in their random order: those within each segment's quota, and the others."""
    snapshot = workspace.snapshot
    quotas = {n: segment.test_quota for n, segment in enumerate(workspace.state.segments, 1)}
    if can_grow(workspace) and (size := workspace.settings.data.test_size) is not None:
        quotas[1] = size
    taken = snapshot.test_lane[snapshot.test_lane["state"].isin(_TAKEN)]
    short = {n: quota - int((taken["segment"] == n).sum()) for n, quota in quotas.items()}
    # An item that `route` sent ahead keeps its place in the queue, or easier ones would take it.
    lane = snapshot.items[snapshot.items["lane"] == TEST].drop(taken.index)
    queue = lane[lane["state"].isin([ItemState.UNLABELED, *_TAKEN])].sort_values("order")
    due = queue.groupby("segment").cumcount() < queue["segment"].map(short)
    free = queue["state"] == ItemState.UNLABELED
    return queue[free & due], queue[free & ~due]
