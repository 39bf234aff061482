"""The test items of a batch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alloop.evaluation.weighted_tests import raised_chances
from alloop.frames import Items, Scored
from alloop.loop.holdout import drawn_so_far, due_and_reserve, room_for_tests, weighted_room
from alloop.models.base import Model
from alloop.store.names import Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.metric import Scores


@dataclass(frozen=True)
class Draw:
    items: Items  # with `picked_by`
    chances: "pd.Series[float] | None" = None  # after a weighted draw, for each item drawn so far


def plain_draw(snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int) -> Draw:
    """The test lane's next items: up to each segment's quota, and beyond it once training items run out."""
    due, reserve = due_and_reserve(snapshot, test_size)
    size = max(min(len(due), room_for_tests(snapshot, test_size, k)), k - free_training_items)
    return Draw(pd.concat([due, reserve, _in_no_set(snapshot)]).head(size).assign(picked_by=PickedBy.TEST))


def _in_no_set(snapshot: Snapshot) -> Items:
    """Held-out items, and those withdrawn from a file's audit. They are sent last, to finish the pool."""
    free = snapshot.having(ItemState.UNLABELED)
    return free[free["lane"].isin([Lane.AUDIT, Lane.HELD_OUT])]


def weighted_draw(
    snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int, model: Model | None
) -> Draw:
    """Without a model that tells positives apart, test labels wait until training items run out."""
    earlier = drawn_so_far(snapshot)
    lane = snapshot.items.loc[earlier.index]
    free = (lane["state"] == ItemState.UNLABELED).to_numpy()
    size = max(weighted_room(snapshot, test_size, k) if model else 0, k - free_training_items)
    if not (size and free.any()):
        last = _in_no_set(snapshot).head(max(0, k - free_training_items))
        return Draw(last.assign(picked_by=PickedBy.TEST))
    withdrawn = lane[free & (earlier > 0)].head(size)
    chances = earlier.copy()
    if size > len(withdrawn):
        chances[:] = raised_chances(
            lane["order"].to_numpy(),
            np.asarray(earlier, np.float64),
            _positive(snapshot, lane, model),
            free,
            size - len(withdrawn),
        )
    drawn = (earlier > 0) | (lane["order"] < chances)
    items = pd.concat([withdrawn, lane[free & drawn & (earlier == 0)]])
    # Up to the first item that was passed over, the draw is the plain random one that `route` needs.
    plain = items["order"] < items["segment"].map(lane[~drawn].groupby("segment")["order"].min()).fillna(1)
    return Draw(
        items.assign(picked_by=np.where(plain, PickedBy.TEST, PickedBy.WEIGHTED_TEST)), chances[drawn]
    )


def screened_draw(snapshot: Snapshot, picks: Scored, model: Model) -> "pd.Series[float] | None":
    """The chances once screening has taken its `picks`: any item that ranks so high was sure to be drawn."""
    chances = drawn_so_far(snapshot)
    if snapshot.state.own_test or chances.empty:
        return None
    drawn = snapshot.items.loc[chances.index[chances > 0]]
    chances[drawn.index[_positive(snapshot, drawn, model) >= picks["score"].min()]] = 1
    chances[chances.index.intersection(picks.index)] = 1
    return chances[chances > 0]


def _positive(snapshot: Snapshot, items: Items, model: Model | None) -> Scores:
    if model and model.positive and len(items):
        probabilities = model.class_probabilities(snapshot.with_content(items), model.positive)
        assert probabilities is not None
        return probabilities
    return np.ones(len(items))
