"""Composes a batch from test items, the strategy's picks and the control share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from alloop.acquisition import prefilter
from alloop.acquisition.base import selects
from alloop.acquisition.picking import Find, Picker, points_of
from alloop.acquisition.registry import strategy_for
from alloop.acquisition.search import Search
from alloop.acquisition.selectors import spread
from alloop.errors import AlloopError, UsageError
from alloop.frames import Batch, Keyed, Scored
from alloop.hardware import current_hardware
from alloop.loop.forecast import forecast
from alloop.loop.goals.base import Goal
from alloop.loop.rounds.cluster import require_ray, search_on_cluster
from alloop.loop.rounds.no_class import avoiding_no_class
from alloop.loop.rounds.sending import new_batch, round_seed, shuffled, with_suggestions
from alloop.loop.rounds.suggested import doubted, to_offer
from alloop.loop.workspace import Workspace
from alloop.models.base import Learner, Model
from alloop.notes.batches import BatchNote
from alloop.store.folder import Change
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.snapshot import Snapshot

COLD_START_CANDIDATES = 20_000
LARGE_COLD_START = 1000


class Composed(NamedTuple):
    items: Batch  # the batch table's columns, the content and `prediction`, in the order to send
    select: str | None = None  # the selection that chose the picks
    record: Callable[[Batch, Change], None] = lambda batch, change: None  # as in `BatchPlan`


def compose(workspace: Workspace, goal: Goal, k: int) -> Composed:
    """Compose a batch of `k`. Items that only excluded annotators have answered go before any new pick."""
    snapshot, again = workspace.snapshot, workspace.snapshot.to_send_again.head(k)
    # These get no suggestion, since the model may have learned the very answer that was excluded.
    again = new_batch(snapshot, again[["key", "id"]], Arm.AGAIN, PickedBy.AGAIN)
    batch = _new_items(workspace, goal, k - len(again)) if len(again) < k else None
    if batch is None and again.empty:
        raise AlloopError(goal.nothing_to_send(snapshot))
    if len(again):
        batch = batch._replace(items=pd.concat([again, batch.items])) if batch else Composed(again)
    assert batch
    return batch._replace(items=shuffled(batch.items, round_seed(snapshot, goal.settings)))


def _new_items(workspace: Workspace, goal: Goal, k: int) -> Composed | None:
    """Choose up to `k` items that have never been answered, if the `goal` plans any."""
    snapshot, learner, task = workspace.snapshot, workspace.learner, workspace.task
    settings, name, number = goal.settings, goal.strategy, len(snapshot.state.rounds) + 1
    strategy = strategy_for(task, name)
    if current_hardware().ray:
        require_ray()
    if selects(strategy) and settings.acquire.select:
        raise UsageError(f"The strategy {name!r} makes its own selection. Leave out `select`.")
    load_model = cache(partial(_model_to_pick_with, workspace, goal))
    plan = goal.plan_batch(snapshot, k, load_model)
    free, tests = plan.candidates[["key", "id", "order"]].sort_values("order"), plan.tests
    chosen = free[:0] if plan.chosen is None else plan.chosen
    size = min(k - len(tests), len(free), k if plan.most_picks is None else plan.most_picks)
    if not size + len(tests) + len(chosen):
        return None
    lane, test_size = int((snapshot.items["lane"] == Lane.TEST).sum()), settings.data.test_size or 0
    if test_size > lane:
        BatchNote.TEST_SIZE_TOO_LARGE.tell(size=test_size, n=lane)
    if plan.most_picks is None and size + len(tests) < k:
        BatchNote.POOL_RAN_OUT.tell(n=size + len(tests))

    seed, wanted = round_seed(snapshot, settings), size - round(plan.control * size)
    model = load_model() if wanted or (size + len(chosen) and settings.annotation.preannotate) else None
    select, picks = None, free[:0]
    # Each round's sample is the start of the random order, so it includes the last one, which is encoded.
    candidates = free.head(max(settings.acquire.sample * number, size)) if settings.acquire.sample else free
    if wanted and len(candidates) < len(free) and (model or strategy.cold_start):
        BatchNote.PICKED_FROM_SAMPLE.tell(n=len(candidates), free=len(free))
    if wanted and model:
        select = name if selects(strategy) else settings.acquire.select or task.default_select
        picker, how = Picker(learner, model, settings.model.samples, seed), select

        def pick(items: Keyed, size: int) -> Scored:
            find: Find = partial(_search, workspace, name, picker.model, items)
            find = avoiding_no_class(snapshot, learner, find, size) if plan.steered else find
            return picker.pick(strategy, how, find, size)

        contested, share = doubted(snapshot, model, candidates, wanted if plan.steered else 0)
        if share:
            first = pick(contested, share)
            rest = [pick(candidates.drop(first.index), wanted - share)] if wanted > share else []
            scored = pd.concat([first, *rest])
        else:
            scored = pick(candidates, wanted)
        picks = free.loc[scored.index].assign(picked_by=name, score=scored["score"])
    elif wanted and strategy.cold_start:
        picks = _cold_start(snapshot, learner, candidates, wanted, seed)
        if size > LARGE_COLD_START:
            BatchNote.LARGE_COLD_START.tell(n=size)
    elif wanted:
        picks = shuffled(free, seed, "luck").head(wanted).assign(picked_by=PickedBy.RANDOM)
    # The control share is drawn after the picks, so that a pick which lies early in the random order also
    # lengthens the random arm, at no cost.
    control = free.head(size).drop(picks.index, errors="ignore").head(size - wanted)

    arms = {Arm.ACTIVE: picks, Arm.RANDOM: control.assign(picked_by=PickedBy.CONTROL), Arm.TEST: tests}
    parts = [part.assign(arm=arm, rank=np.arange(1, len(part) + 1)) for arm, part in arms.items()]
    items = pd.concat([*parts, chosen]).reindex(columns=["key", "id", "arm", "picked_by", "rank", "score"])
    items = snapshot.with_content(items)
    # Test and audit items get no suggestion, since one that is accepted without thought flatters the model.
    is_evidence = items["arm"].isin([Arm.TEST, Arm.AUDIT]) | (
        snapshot.items["lane"][items.index] == Lane.TEST
    )
    training = items[:0] if plan.blind else items[~is_evidence]
    predictions = to_offer(workspace, training.sort_index(), model)
    items = with_suggestions(items.assign(round=number), predictions, settings, model)
    return Composed(items, select, plan.record)


def _search(workspace: Workspace, strategy: str, model: Model, items: Keyed, search: Search) -> Scored:
    """Return the shortlist of the `items`. Where it pays, a cheap first pass narrows them down."""
    snapshot = workspace.snapshot

    def scan(items: Keyed, search: Search) -> Scored:
        if current_hardware().ray:
            return search_on_cluster(snapshot, strategy, search, items, model.chunk_size)
        score = search.scorer(model, strategy_for(workspace.task, strategy))
        forecast(snapshot, items, score, can_sample=True)
        return search.shortlist(map(score, snapshot.chunks(items.index, model.chunk_size, "Scoring")))

    applies = strategy == prefilter.STRATEGY and not search.in_proportion and model.mean_logits()
    if applies and (kept := prefilter.items_to_keep(len(items), search.size)):
        probe = snapshot.with_content(items[["key"]].head(min(prefilter.PROBED_ITEMS, model.chunk_size)))
        temperature = prefilter.temperature(model.sampler(search.samples, search.seed)(probe).probs)
        items = scan(items, replace(search, size=kept, prefilter_temperature=temperature))[["key"]]
    return scan(items, search)


def _model_to_pick_with(workspace: Workspace, goal: Goal) -> Model | None:
    if model := workspace.model():
        goal.check_classes(model)
    return model if model and model.can_pick else None


def _cold_start(snapshot: Snapshot, learner: Learner, free: Keyed, k: int, seed: int) -> Keyed:
    """Pick `k` items that are spread over the pool, which needs no model."""
    candidates = free.head(max(COLD_START_CANDIDATES, 2 * k))
    if len(candidates) > k:
        forecast(snapshot, candidates, learner.embed, can_sample=True)
        points = points_of(learner, snapshot.with_content(candidates))
        candidates = candidates.iloc[spread(points, k, seed)]
    return candidates.assign(picked_by=PickedBy.COLD_START)
