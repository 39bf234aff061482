"""Draws the test items of a batch, and adds a batch's random draws to the record."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class DueTests:
    """The test items that a batch sends."""

    items: Items  # with `picked_by`
    chances: "pd.Series[float] | None" = None  # after a weighted draw, for each item drawn so far


def plain_draw(snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int) -> DueTests:
    """The test lane's next items: up to each segment's quota, and beyond it once training items run out."""
    due, reserve = due_and_reserve(snapshot, test_size)
    size = max(min(len(due), room_for_tests(snapshot, test_size, k)), k - free_training_items)
    return DueTests(
        pd.concat([due, reserve, _in_no_set(snapshot)]).head(size).assign(picked_by=PickedBy.TEST)
    )


def _in_no_set(snapshot: Snapshot) -> Items:
    """Held-out items, and those withdrawn from a file's audit. They are sent last, to finish the pool."""
    free = snapshot.having(ItemState.UNLABELED)
    return free[free["lane"].isin([Lane.AUDIT, Lane.HELD_OUT])]


def weighted_draw(
    snapshot: Snapshot, test_size: int | None, k: int, free_training_items: int, model: Model | None
) -> DueTests:
    """Without a model that tells positives apart, test labels wait until training items run out."""
    lane, earlier = snapshot.holdout.lane, snapshot.holdout.chances_so_far()
    free = (lane["state"] == ItemState.UNLABELED).to_numpy()
    size = max(weighted_room(snapshot, test_size, k) if model else 0, k - free_training_items)
    if not (size and free.any()):
        last = _in_no_set(snapshot).head(max(0, k - free_training_items))
        return DueTests(last.assign(picked_by=PickedBy.TEST))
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
    return DueTests(
        items.assign(picked_by=np.where(plain, PickedBy.TEST, PickedBy.WEIGHTED_TEST)), chances[drawn]
    )


def screened_draw(snapshot: Snapshot, picks: Scored, model: Model) -> "pd.Series[float] | None":
    """The chances once screening has taken its `picks`: any item that ranks so high was sure to be drawn."""
    chances = snapshot.holdout.chances_so_far()
    if snapshot.state.own_test or chances.empty:
        return None
    drawn = snapshot.items.loc[chances.index[chances > 0]]
    chances[drawn.index[_positive(snapshot, drawn, model) >= picks["score"].min()]] = 1
    chances[chances.index.intersection(picks.index)] = 1
    return chances[chances > 0]


def record_draws(
    change: Change, snapshot: Snapshot, batch: Batch, chances: "pd.Series[float] | None"
) -> None:
    """Record what the latest round drew: test and control items, and the `chances` of any weighted draw."""
    state, lane = snapshot.state, snapshot.holdout.lane
    number = len(state.rounds)
    # Items that belong to no set are also sent as test items, to finish the pool. Nothing drew those.
    tests = batch[(batch["picked_by"] == PickedBy.TEST) & batch.index.isin(lane.index)]
    control = batch[batch["picked_by"] == PickedBy.CONTROL]
    for kind, items in {DrawKind.TEST: tests, DrawKind.CONTROL: control}.items():
        if len(items):
            stage_draw(change, state, Draw(kind=kind, round=number), items)
    if chances is not None:
        items = lane.loc[chances.index].assign(chance=chances)
        stage_draw(change, state, Draw(kind=DrawKind.WEIGHTED_TEST, round=number), items)


def _positive(snapshot: Snapshot, items: Items, model: Model | None) -> Scores:
    if model and model.positive and len(items):
        probabilities = model.class_probabilities(snapshot.with_content(items), model.positive)
        assert probabilities is not None
        return probabilities
    return np.ones(len(items))
