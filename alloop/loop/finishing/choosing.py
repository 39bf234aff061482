"""Chooses the items of a batch that audits a draft or hands doubtful labels to people."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from alloop.defaults import USUAL_CONFIDENCE
from alloop.errors import AlloopError
from alloop.evaluation.finishing.bound import audit_chances, on_ladder
from alloop.frames import Batch, Items, Keyed
from alloop.hashing import derive_seed, uniform
from alloop.loop.finishing.expecting import doubts_about
from alloop.loop.finishing.guesses import guesses_for
from alloop.loop.finishing.planning import Plan, Planner, audit_try
from alloop.loop.forecast import forecast
from alloop.loop.late_classes import require_every_question
from alloop.models.base import Model
from alloop.store.draws import stage_draft, stage_draw
from alloop.store.folder import Change
from alloop.store.names import Arm, DrawKind, ItemState, PickedBy
from alloop.store.schema import Draft, Draw, Try

Stage = Callable[[Change], None]


def choose(planner: Planner, plan: Plan, model: Model | None, k: int, seed: int) -> tuple[Batch, Stage]:
    """Return at most `k` items for the plan, and a function that stages any new draft and its audit."""
    assert plan.among is not None
    if plan.new_audit:
        assert model
        drawn, stage = _new_audit(planner, plan, model, seed)
        return _as_batch(_in_turn(drawn, seed).head(k), Arm.AUDIT, PickedBy.DRAFT_AUDIT), stage
    unsent = planner.standing.pending.loc[lambda items: items["state"] == ItemState.UNLABELED]
    audited = _as_batch(_in_turn(unsent, seed).head(k), Arm.AUDIT, PickedBy.DRAFT_AUDIT)
    if (size := min(k, plan.size) - len(audited)) <= 0:
        return audited, lambda change: None
    doubtful = _as_batch(_most_doubtful(planner, plan, model).head(size), Arm.ROUTE, PickedBy.ROUTE)
    return pd.concat([audited, doubtful]), lambda change: None


def _as_batch(items: Items, arm: Arm, picked_by: PickedBy) -> Batch:
    batch = items.reindex(columns=["key", "id", "score"])
    return batch.assign(arm=arm, picked_by=picked_by, rank=np.arange(1, len(items) + 1))


def _in_turn(items: Items, seed: int) -> Items:
    """Shuffle the items, so that the first part of an audit is like the rest."""
    return items.iloc[np.argsort(uniform(seed, "finishing", items["key"]))]


def _guesses(planner: Planner, model: Model, items: Items) -> Keyed:
    forecast(planner.snapshot, items[["key"]], model.predict_all, can_sample=False)
    return guesses_for(planner.snapshot, model, items).loc[items.index]


def _most_doubtful(planner: Planner, plan: Plan, model: Model | None) -> Items:
    """Order the plan's items by the doubt about their label, which becomes their `score`."""
    assert plan.among is not None
    items, drafted = plan.among.sort_values("order"), planner.standing.automatic
    if planner.expected.at_random or not (model or plan.by_draft):
        return items
    guesses = _guesses(planner, model, items) if model else drafted.loc[items.index]
    # The narrowest leads hold as many mistakes as the lowest confidences do, and teach the model more.
    doubts = doubts_about(drafted["value"], guesses) if plan.by_draft else guesses["uncertainty"]
    return items.assign(score=doubts).sort_values("score", ascending=False, kind="stable")


def _new_audit(planner: Planner, plan: Plan, model: Model, seed: int) -> tuple[Items, Stage]:
    """Freeze the model's labels for the plan's items as a draft, and draw its audit."""
    snapshot, state, items = planner.snapshot, planner.snapshot.state, plan.among
    assert items is not None and state.model
    if snapshot.has_excluded_since(state.model.excluded) and snapshot.model_is_stale:
        raise AlloopError("The model has learned from answers that are now `excluded`. Run `alloop retrain`.")
    require_every_question(state)
    labels = _guesses(planner, model, items)
    doubts = np.ones(len(items)) if planner.expected.at_random else 1 - labels["confidence"].to_numpy()
    chances = on_ladder(audit_chances(doubts, np.ones(len(items)), plan.new_audit))
    chances[doubts.argmax()] = 1  # The audit is then never empty.
    # The seed depends on the try, so that no two audits share their luck.
    own_seed = derive_seed(seed, "draft audit", len(state.tries))
    drawn = items.assign(chance=chances)[uniform(own_seed, "audit", items["key"]) < chances]
    attempt = audit_try(snapshot)
    risk = attempt.share * (1 - USUAL_CONFIDENCE)
    draw = Draw(
        kind=DrawKind.DRAFT_AUDIT,
        round=len(state.rounds) + 1,
        seed=own_seed,
        frame=len(items),
        draft=Draft(
            risk=risk,
            least_chance=float(chances.min()),
            excluded=state.excluded,
            classes=[*state.classes, *state.class_history.merged],
        ),
    )
    return drawn, partial(_stage, planner, attempt, draw, drawn, labels)


def _stage(planner: Planner, attempt: Try, draw: Draw, drawn: Items, labels: Keyed, change: Change) -> None:
    state = planner.snapshot.state
    state.tries.append(attempt)
    stage_draw(change, state, draw, drawn)
    stage_draft(change, state, labels)
