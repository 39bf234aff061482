"""Draws the test items of a batch, and adds a batch's random draws to the record."""

import numpy as np
import pandas as pd

from alloop.evaluation.weighted_tests import raised_chances
from alloop.frames import Batch, Items, Scored
from alloop.loop.holdout import due_and_reserve, room_for_tests, weighted_room
from alloop.models.base import Model
from alloop.store.draws import stage_draw
from alloop.store.folder import Change
from alloop.store.names import DrawKind, ItemState, Lane, PickedBy
from alloop.store.schema import Draw
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores


def plain_draw(snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int) -> Items:
    """Take the test lane's next items in the random order, for a batch of `k`.

    Each segment gives items up to its quota. Once the training items run out, the rest of the lane follows.
    """
    due, reserve = due_and_reserve(snapshot, test_size)
    size = max(min(len(due), room_for_tests(snapshot, test_size, k)), k - free_training_items)
    return pd.concat([due, reserve, _in_no_set(snapshot)]).head(size).assign(picked_by=PickedBy.TEST)


def _in_no_set(snapshot: Snapshot) -> Items:
    """Return the held-out items, and those withdrawn from a file's audit. They are sent last of all."""
    free = snapshot.having(ItemState.UNLABELED)
    return free[free["lane"].isin([Lane.AUDIT, Lane.HELD_OUT])]


def weighted_draw(
    snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int, model: Model | None
) -> tuple[Items, "pd.Series[float] | None"]:
    """Draw test items with a preference for likely positives, for a batch of `k`.

    Returns the items, and the inclusion probability of every test item drawn so far. Without a `model` that
    can find positives, no test item is sent until the training items run out.
    """
    lane, earlier = snapshot.holdout.lane, snapshot.holdout.chances_so_far()
    free = (lane["state"] == ItemState.UNLABELED).to_numpy()
    size = max(weighted_room(snapshot, test_size, k) if model else 0, k - free_training_items)
    if not (size and free.any()):
        last = _in_no_set(snapshot).head(max(0, k - free_training_items))
        return last.assign(picked_by=PickedBy.TEST), None
    withdrawn = lane[free & (earlier > 0)].head(size)
    chances = earlier.copy()
    if size > len(withdrawn):
        order, positive = lane["order"].to_numpy(), _positive(snapshot, lane, model)
        so_far = np.asarray(earlier, np.float64)
        chances[:] = raised_chances(order, so_far, positive, free, size - len(withdrawn))
    drawn = (earlier > 0) | (lane["order"] < chances)
    items = pd.concat([withdrawn, lane[free & drawn & (earlier == 0)]])
    # Up to the first item that was passed over, this is a simple random sample, which `route` can use.
    plain = items["order"] < items["segment"].map(lane[~drawn].groupby("segment")["order"].min()).fillna(1)
    return items.assign(picked_by=np.where(plain, PickedBy.TEST, PickedBy.WEIGHTED_TEST)), chances[drawn]


def screened_chances(snapshot: Snapshot, picks: Scored, model: Model) -> "pd.Series[float] | None":
    """Return the test items' inclusion probabilities after screening has taken its `picks`.

    A test item that ranks as high as the picks was certain to be sent, so its probability becomes 1.
    """
    chances = snapshot.holdout.chances_so_far()
    if snapshot.state.own_test or chances.empty:
        return None
    drawn = snapshot.items.loc[chances.index[chances > 0]]
    # The picks were ranked by relevance, which differs from the probabilities of the predictions.
    scores = model.sampler(1, 0)(snapshot.with_content(drawn)).relevance().cpu().numpy()
    chances[drawn.index[scores >= picks["score"].min()]] = 1
    chances[chances.index.intersection(picks.index)] = 1
    return chances[chances > 0]


def record_draws(
    snapshot: Snapshot, chances: "pd.Series[float] | None", batch: Batch, change: Change
) -> None:
    """Record what the latest round drew: test and control items, and the `chances` of any weighted draw."""
    state, lane = snapshot.state, snapshot.holdout.lane
    number = len(state.rounds)
    # Items in neither set are also sent as test items, to finish the pool, but they were not drawn.
    tests = batch[(batch["picked_by"] == PickedBy.TEST) & batch.index.isin(lane.index)]
    control = batch[batch["picked_by"] == PickedBy.CONTROL]
    for kind, items in {DrawKind.TEST: tests, DrawKind.CONTROL: control}.items():
        if len(items):
            stage_draw(change, state, Draw(kind=kind, round=number), items)
    if chances is not None:
        items = lane.loc[chances.index].assign(chance=chances)
        stage_draw(change, state, Draw(kind=DrawKind.WEIGHTED_TEST, round=number), items)


def _positive(snapshot: Snapshot, items: Items, model: Model | None) -> Scores:
    """Return each item's probability of being positive, which is 1 for all if no model can say."""
    if model and model.positive and len(items):
        probabilities = model.class_probabilities(snapshot.with_content(items), model.positive)
        assert probabilities is not None
        return probabilities
    return np.ones(len(items))
