"""Decides which items of the test lane are due to be labelled, how many a batch takes, and their weights."""

import numpy as np

from alloop.frames import Items
from alloop.notes.intake import IntakeNote
from alloop.store.names import ItemState, Lane
from alloop.store.schema import State
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores

SHARE_OF_BATCH = 0.4  # Test items make up at most this share of a batch,
SHARE_OF_LABELS = 0.25  # and this share of all labels, unless the user has set `test_size`.
EARLY_TESTS = 100  # This many test labels may exceed that share, since a score on fewer says little.
_TAKEN = [ItemState.LABELED, ItemState.OUT]


def held_out_counts(snapshot: Snapshot) -> dict[IntakeNote, int]:
    """Count the items that are held out of both training and testing, for each reason."""
    held_out = snapshot.items[snapshot.items["lane"] == Lane.HELD_OUT]
    marked = int((snapshot.pool.rows["lane"][held_out.index] == Lane.HELD_OUT).sum())
    return {IntakeNote.HELD_OUT_BY_SPLIT: marked, IntakeNote.HELD_OUT_BY_GROUP: len(held_out) - marked}


def tell_held_out(snapshot: Snapshot) -> None:
    for reason, number in held_out_counts(snapshot).items():
        reason.tell_if_any(number)


def can_grow(state: State) -> bool:
    """Say whether a larger `test_size` would enlarge the test set, from the rest of the test lane."""
    return len(state.segments) == 1 and not state.own_test


def _quotas(state: State, test_size: int | None) -> dict[int, int]:
    """Return the number of test labels that each segment should get, by the segment's number."""
    if can_grow(state) and test_size is not None:
        return {1: test_size}
    return {number: segment.test_quota for number, segment in enumerate(state.segments, 1)}


def is_paced(state: State, test_size: int | None) -> bool:
    """Say whether test labels are limited to a share of all labels. A user's own test set or size is not."""
    return not state.own_test and test_size is None


def room_for_tests(snapshot: Snapshot, test_size: int | None, k: int) -> int:
    """Return the most test items that a batch of `k` may have. Items that are out count as labels."""
    room = int(SHARE_OF_BATCH * k)
    if not is_paced(snapshot.state, test_size):
        return room
    items = snapshot.items
    lanes = items.loc[items["state"].isin(_TAKEN), "lane"]
    allowed = max(EARLY_TESTS, int(SHARE_OF_LABELS * (len(lanes) + k)))
    return max(0, min(room, allowed - int((lanes == Lane.TEST).sum())))


def due_and_reserve(snapshot: Snapshot, test_size: int | None) -> tuple[Items, Items]:
    """Return the test lane's unlabeled items in the random order, as two frames.

    The first has those that are due, since their segment's quota is not filled yet. The second has the rest.
    """
    quotas, holdout = _quotas(snapshot.state, test_size), snapshot.holdout
    taken = holdout.in_turn[holdout.in_turn["state"].isin(_TAKEN)]
    short = {n: quota - int((taken["segment"] == n).sum()) for n, quota in quotas.items()}
    # An item that `route` sent early keeps its place in the queue, or easier items would replace it.
    lane = holdout.lane.drop(taken.index)
    queue = lane[lane["state"].isin([ItemState.UNLABELED, *_TAKEN])].sort_values("order")
    due = queue.groupby("segment").cumcount() < queue["segment"].map(short)
    # A small addition puts unlabeled items into the part of the order that was already drawn. They are due
    # too, since a routing counts each of them as wrong.
    due |= holdout.reached[queue.index]
    free = queue["state"] == ItemState.UNLABELED
    return queue[free & due], queue[free & ~due]


def weighted_room(snapshot: Snapshot, test_size: int | None, k: int) -> int:
    """Return how many test items a weighted draw takes for a batch of `k`.

    None are sent early, since a later model is better at finding the positives.
    """
    quota = sum(_quotas(snapshot.state, test_size).values())
    taken = sum(len(snapshot.having(state, Lane.TEST)) for state in _TAKEN)
    return max(0, min(quota - taken, int(k * (SHARE_OF_LABELS if test_size is None else SHARE_OF_BATCH))))


def weights_of_tests(snapshot: Snapshot) -> Scores:
    """Return each test item's weight: how many items of the pool it represents.

    The weights differ between segments, and in a weighted draw they are the inverse inclusion probabilities.
    """
    items, segments = snapshot.items, snapshot.test_items["segment"]
    if snapshot.state.own_test:
        return np.ones(len(segments))
    sizes, answered = items["segment"].value_counts(), segments.value_counts()
    if (holdout := snapshot.holdout).weighted:
        lane_rate, chances = holdout.lane["segment"].value_counts() / sizes, holdout.scored_chances
        return np.asarray(1 / (segments.map(lane_rate) * chances[segments.index]), np.float64)
    # A segment gets its full weight only once its quota is answered, or one label could dominate the score.
    quotas = _quotas(snapshot.state, None).items()
    weights = {n: sizes[n] / max(quota, answered[n]) for n, quota in quotas if n in answered}
    return np.array([weights[segment] for segment in segments], np.float64)
