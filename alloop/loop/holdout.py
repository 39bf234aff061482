"""Which items of the test lane are due to be labelled, and how many a batch may take."""

import pandas as pd

from alloop.loop.workspace import Workspace
from alloop.store.schema import TEST
from alloop.store.snapshot import ItemState

SHARE_OF_BATCH = 0.4
SHARE_OF_LABELS = 0.25
EARLY_TESTS = 100  # these may run ahead of that share, since a score on fewer says little
_TAKEN = [ItemState.LABELED, ItemState.OUT]


def can_grow(workspace: Workspace) -> bool:
    """Whether raising `test_size` draws on the reserve."""
    return len(workspace.state.segments) == 1 and not workspace.state.own_test


def is_paced(workspace: Workspace) -> bool:
    """Whether test labels are held to their share of all labels. A test set that the user chose is not."""
    state = workspace.state
    return state.paced_test and not state.own_test and workspace.settings.data.test_size is None


def room_for_tests(workspace: Workspace, k: int) -> int:
    """The most test items in a batch of k. Items that are out count as the labels that they will be."""
    room = int(SHARE_OF_BATCH * k)
    if not is_paced(workspace):
        return room
    items = workspace.snapshot.items
    lanes = items.loc[items["state"].isin(_TAKEN), "lane"]
    allowed = max(EARLY_TESTS, int(SHARE_OF_LABELS * (len(lanes) + k)))
    return max(0, min(room, allowed - int((lanes == TEST).sum())))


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
