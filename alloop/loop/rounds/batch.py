"""Composes a batch: test items, the strategy's picks and the control share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from alloop.acquisition import sieve
from alloop.acquisition.base import selects
from alloop.acquisition.picking import Find, Picker, points_of
from alloop.acquisition.registry import strategy_for
from alloop.acquisition.search import Search
from alloop.acquisition.selectors import spread
from alloop.errors import AlloopError, UsageError
from alloop.frames import Batch, Keyed, Scored
from alloop.hardware import current_hardware
from alloop.hashing import derive_seed, uniform
from alloop.loop.forecast import forecast
from alloop.loop.goals.base import Goal, LoadModel
from alloop.loop.rounds.cluster import require_ray, search_on_cluster
from alloop.loop.rounds.misfits import without_more_misfits
from alloop.loop.rounds.suggested import DISPUTED_SHARE, disputed, most_trusted, to_offer
from alloop.models.base import Learner, Model
from alloop.notes.batches import BatchNote
from alloop.settings import Settings
from alloop.store.folder import Change
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task

COLD_START_CANDIDATES = 20_000
LARGE_COLD_START = 1000


@dataclass(frozen=True)
class Composed:
    items: Batch  # the batch table's columns, the content and `prediction`, in the order sent
    select: str | None
    chances: "pd.Series[float] | None" = None  # of the test items so far, if it drew them with unequal ones
    stage: Callable[[Change], None] = lambda change: None  # adds what the goal commits with the batch


def compose(snapshot: Snapshot, goal: Goal, learner: Learner, load_model: LoadModel, k: int) -> Composed:
    """A batch of k. The items that excluded annotators answered come before any new pick."""
    number, again = len(snapshot.state.rounds) + 1, snapshot.to_send_again.head(k)
    if again.empty:
        return _new_items(snapshot, goal, learner, load_model, k)
    # They get no suggestion, since the model may have learned the very answer that was excluded.
    again = snapshot.with_content(again[["key", "id"]]).assign(
        arm=Arm.AGAIN, picked_by=PickedBy.AGAIN, rank=np.arange(1, len(again) + 1), round=number
    )
    again = again.assign(score=np.nan, prediction=None, suggestion=None)
    new = Composed(again[:0], None)
    if len(again) < k and (snapshot.pooled["state"] == ItemState.UNLABELED).any():
        new = _new_items(snapshot, goal, learner, load_model, k - len(again))
    return replace(new, items=_shuffled(pd.concat([again, new.items]), _round_seed(goal.settings, number)))


def _round_seed(settings: Settings, number: int) -> int:
    return derive_seed(settings.seed, "round", number)


def _new_items(snapshot: Snapshot, goal: Goal, learner: Learner, load_model: LoadModel, k: int) -> Composed:
    task, settings, name, number = goal.task, goal.settings, goal.strategy, len(snapshot.state.rounds) + 1
    strategy = strategy_for(task, name)
    if current_hardware().ray:
        require_ray()
    if selects(strategy) and settings.acquire.select:
        raise UsageError(f"The strategy {name!r} makes its own selection. Leave out `select`.")
    load_model = cache(partial(_able_model, goal, load_model))
    plan = goal.plan_batch(snapshot, k, load_model)
    free = plan.candidates[["key", "id", "order"]].sort_values("order")
    draw, tests = plan.tests, plan.tests.items
    size = min(k - len(tests), len(free))
    if not size + len(tests):
        raise AlloopError("No unlabeled item is left to send. Add more with `alloop add FILE`.")
    lane, test_size = int((snapshot.items["lane"] == Lane.TEST).sum()), settings.data.test_size or 0
    if test_size > lane:
        BatchNote.TEST_SIZE_TOO_LARGE.tell(size=test_size, n=lane)
    if size + len(tests) < k:
        BatchNote.POOL_RAN_OUT.tell(n=size + len(tests))

    seed = _round_seed(settings, number)
    wanted = size - round(plan.control * size)
    model = load_model() if size and (wanted or settings.annotation.preannotate) else None
    select, picks, suggested = None, free[:0], most_trusted(snapshot, task)
    # The start of the random order, so that each round's sample holds the last one's, already encoded.
    candidates = free.head(max(settings.acquire.sample * number, size)) if settings.acquire.sample else free
    if wanted and len(candidates) < len(free) and (model or strategy.cold_start):
        BatchNote.PICKED_FROM_SAMPLE.tell(n=len(candidates), free=len(free))
    if wanted and model:
        select = name if selects(strategy) else settings.acquire.select or task.default_select
        picker, how = Picker(learner, model, settings.model.samples, seed), select

        def pick(items: Keyed, size: int) -> Scored:
            find: Find = partial(_search, snapshot, task, name, picker.model, items)
            find = without_more_misfits(snapshot, learner, find, size) if plan.steered else find
            return picker.pick(strategy, how, find, size)

        contested = disputed(snapshot, task, model, suggested, candidates) if plan.steered else free[:0]
        if share := min(len(contested), int(DISPUTED_SHARE * wanted)):
            first = pick(contested, share)
            scored = pd.concat([first, pick(candidates.drop(first.index), wanted - share)])
            BatchNote.DISPUTED_PICKS.tell(n=share)
        else:
            scored = pick(candidates, wanted)
        picks = free.loc[scored.index].assign(picked_by=name, score=scored["score"])
        draw = goal.tests_after_picks(snapshot, draw, picks, model)
    elif wanted and strategy.cold_start:
        picks = _cold_start(snapshot, learner, candidates, wanted, seed)
        if size > LARGE_COLD_START:
            BatchNote.LARGE_COLD_START.tell(n=size)
    elif wanted:
        luck = uniform(seed, "luck", free["key"])
        picks = free.iloc[np.argsort(luck)[:wanted]].assign(picked_by=PickedBy.RANDOM)
    # Taken after the picks, so that those which fall early in the order lengthen the random arm for free.
    control = (
        free.head(size)
        .drop(picks.index, errors="ignore")
        .head(size - wanted)
        .assign(picked_by=PickedBy.CONTROL)
    )

    arms = {Arm.ACTIVE: picks, Arm.RANDOM: control, Arm.TEST: tests}
    items = pd.concat([part.assign(arm=arm, rank=np.arange(1, len(part) + 1)) for arm, part in arms.items()])
    items = snapshot.with_content(items.reindex(columns=["key", "id", "arm", "picked_by", "rank", "score"]))
    training = items[(items["arm"] != Arm.TEST) & (snapshot.items["lane"][items.index] != Lane.TEST)]
    items = disguised(
        items.assign(round=number, prediction=to_offer(training.sort_index(), model, suggested)),
        settings,
        seed,
    )
    return Composed(items, select, draw.chances, plan.stage)


def _search(
    snapshot: Snapshot, task: Task, strategy: str, model: Model, items: Keyed, search: Search
) -> Scored:
    siftable = strategy == sieve.SIFTED_STRATEGY and not search.in_proportion and model.mean_logits()
    if siftable and (kept := sieve.kept_of(len(items), search.size)):
        probe = snapshot.with_content(items[["key"]].head(min(sieve.PROBED_ITEMS, model.chunk_size)))
        temperature = sieve.temperature(model.sampler(search.samples, search.seed)(probe).probs)
        sifting = replace(search, size=kept, sieve=temperature)
        items = _scan(snapshot, task, strategy, model, items, sifting)[["key"]]
    return _scan(snapshot, task, strategy, model, items, search)


def _scan(
    snapshot: Snapshot, task: Task, strategy: str, model: Model, items: Keyed, search: Search
) -> Scored:
    if current_hardware().ray:
        return search_on_cluster(snapshot, strategy, search, items, model.chunk_size)
    score = search.scorer(model, strategy_for(task, strategy))
    forecast(snapshot, items, score, can_sample=True)
    return search.shortlist(map(score, snapshot.chunks(items.index, model.chunk_size, "Scoring")))


def _able_model(goal: Goal, load_model: LoadModel) -> Model | None:
    if model := load_model():
        goal.check_model(model)
    return model if model and model.can_pick else None


def _cold_start(snapshot: Snapshot, learner: Learner, free: Keyed, k: int, seed: int) -> Keyed:
    candidates = free.head(max(COLD_START_CANDIDATES, 2 * k))
    if len(candidates) > k:
        forecast(snapshot, candidates, learner.embed, can_sample=True)
        points = points_of(learner, snapshot.with_content(candidates))
        candidates = candidates.iloc[spread(points, k, seed)]
    return candidates.assign(picked_by=PickedBy.COLD_START)


def disguised(items: Batch, settings: Settings, seed: int) -> Batch:
    """Shuffled, and with each `prediction` that may be offered as its `suggestion`."""
    # A suggestion on a test item would inflate the score. Others go without too, so that none stands out.
    blind = uniform(settings.seed, "blind", items["key"]) < settings.annotation.blind_share
    items = items.assign(suggestion=items["prediction"].where(~blind & settings.annotation.preannotate))
    return _shuffled(items, seed)


def _shuffled(items: Batch, seed: int) -> Batch:
    return items.iloc[np.argsort(uniform(seed, "shuffle", items["key"]))]
