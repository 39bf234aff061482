"""Which items of the test lane are due to be labelled, and how many a batch may take."""

import numpy as np

from alloop.frames import Items
from alloop.notes.intake import IntakeNote
from alloop.store.names import ItemState, Lane
from alloop.store.schema import State
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores

SHARE_OF_BATCH = 0.4
SHARE_OF_LABELS = 0.25
EARLY_TESTS = 100  # these may run ahead of that share, since a score on fewer says little
_TAKEN = [ItemState.LABELED, ItemState.OUT]


def held_out_counts(snapshot: Snapshot) -> dict[IntakeNote, int]:
    """How many items are held out of training and testing, for each reason."""
    held_out = snapshot.items[snapshot.items["lane"] == Lane.HELD_OUT]
    marked = int((snapshot.pool.rows["lane"][held_out.index] == Lane.HELD_OUT).sum())
    return {IntakeNote.HELD_OUT_BY_SPLIT: marked, IntakeNote.HELD_OUT_BY_GROUP: len(held_out) - marked}


def tell_held_out(snapshot: Snapshot) -> None:
    for reason, number in held_out_counts(snapshot).items():
        reason.tell_if_any(number)


def can_grow(state: State) -> bool:
    """Whether raising `test_size` draws on the reserve."""
    return len(state.segments) == 1 and not state.own_test


def is_paced(state: State, test_size: int | None) -> bool:
    """Whether test labels are held to their share of all labels. A test set that the user chose is not."""
    return not state.own_test and test_size is None


def room_for_tests(snapshot: Snapshot, test_size: int | None, k: int) -> int:
    """The most test items in a batch of k. Items that are out count as the labels that they will be."""
    room = int(SHARE_OF_BATCH * k)
    if not is_paced(snapshot.state, test_size):
        return room
    items = snapshot.items
    lanes = items.loc[items["state"].isin(_TAKEN), "lane"]
    allowed = max(EARLY_TESTS, int(SHARE_OF_LABELS * (len(lanes) + k)))
    return max(0, min(room, allowed - int((lanes == Lane.TEST).sum())))


def due_and_reserve(snapshot: Snapshot, test_size: int | None) -> tuple[Items, Items]:
    """The lane's unlabeled items in their random order: those within each segment's quota, and the others."""
    quotas = {n: segment.test_quota for n, segment in enumerate(snapshot.state.segments, 1)}
    if can_grow(snapshot.state) and test_size is not None:
        quotas[1] = test_size
    holdout = snapshot.holdout
    taken = holdout.in_turn[holdout.in_turn["state"].isin(_TAKEN)]
    short = {n: quota - int((taken["segment"] == n).sum()) for n, quota in quotas.items()}
    # An item that `route` sent ahead keeps its place in the queue, or easier ones would take it.
    lane = holdout.lane.drop(taken.index)
    queue = lane[lane["state"].isin([ItemState.UNLABELED, *_TAKEN])].sort_values("order")
    due = queue.groupby("segment").cumcount() < queue["segment"].map(short)
    # A small addition leaves gaps in the stretch that was drawn, and each counts against a routing.
    due |= holdout.reached[queue.index]
    free = queue["state"] == ItemState.UNLABELED
    return queue[free & due], queue[free & ~due]


def weighted_room(snapshot: Snapshot, test_size: int | None, k: int) -> int:
    """How many test items a batch of k takes. None run ahead, since a later model draws them better."""
    quota = sum(segment.test_quota for segment in snapshot.state.segments)
    quota = test_size if test_size is not None and can_grow(snapshot.state) else quota
    taken = sum(len(snapshot.having(state, Lane.TEST)) for state in _TAKEN)
    return max(0, min(quota - taken, int(k * (SHARE_OF_LABELS if test_size is None else SHARE_OF_BATCH))))


def weights_of_tests(snapshot: Snapshot) -> Scores:
    """How much of the pool each test item stands for, since each segment brings its own test share."""
    items, segments = snapshot.items, snapshot.test_items["segment"]
    if snapshot.state.own_test:
        return np.ones(len(segments))
    sizes, answered = items["segment"].value_counts(), segments.value_counts()
    if (holdout := snapshot.holdout).weighted:
        lane_rate, chances = holdout.lane["segment"].value_counts() / sizes, holdout.scored_chances
        return np.asarray(1 / (segments.map(lane_rate) * chances[segments.index]), np.float64)
    # A segment has its full weight only once its share is answered, or one label could carry the score.
    quotas = enumerate((segment.test_quota for segment in snapshot.state.segments), 1)
    weights = {n: sizes[n] / max(quota, answered[n]) for n, quota in quotas if n in answered}
    return np.array([weights[segment] for segment in segments], np.float64)
