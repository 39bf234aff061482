"""Composes a batch: test items, the strategy's picks and the control share."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alloop.acquisition.base import selects
from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.acquisition.search import Search
from alloop.acquisition.selectors import spread
from alloop.errors import AlloopError, UsageError
from alloop.hardware import current_hardware
from alloop.hashing import derive_seed, uniform
from alloop.loop.cluster import require_ray, search_on_cluster
from alloop.loop.forecast import forecast
from alloop.loop.holdout import due_and_reserve, room_for_tests
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.settings import Settings
from alloop.store.schema import ACTIVE, COLD_START, CONTROL, RANDOM, TEST, TRAIN
from alloop.store.snapshot import ItemState
from alloop.wording import count

COLD_START_CANDIDATES = 20_000
LARGE_COLD_START = 1000


@dataclass(frozen=True)
class Batch:
    items: pd.DataFrame  # the batch table's columns, the content and `prediction`, in the order sent
    select: str | None
    notes: list[str]


def compose(workspace: Workspace, settings: Settings, k: int, number: int) -> Batch:
    name = settings.acquire.strategy or workspace.task.default_strategy
    strategy = load_strategy(name, settings.acquire.options.get(name))
    if current_hardware().ray:
        require_ray()
    if selects(strategy) and settings.acquire.select:
        raise UsageError(f"The strategy {name!r} makes its own selection. Leave out `select`.")
    free = workspace.snapshot.having(ItemState.UNLABELED, TRAIN)[["key", "id", "order"]].sort_values("order")
    tests = _test_items(workspace, k, len(free))
    size = min(k - len(tests), len(free))
    if not size + len(tests):
        raise AlloopError("No unlabeled item is left to send. Add more with `alloop add FILE`.")
    notes = []
    lane, test_size = int((workspace.snapshot.items["lane"] == TEST).sum()), settings.data.test_size or 0
    if test_size > lane:
        notes.append(
            f"`test_size` is {test_size:,}, but only {count(lane, 'item')} were set aside for testing."
        )
    if size + len(tests) < k:
        notes.append(f"The pool has run out: only {count(size + len(tests), 'item')} left to send.")

    seed = derive_seed(settings.seed, "round", number)
    wanted = size - round(settings.acquire.control * size)
    model = workspace.model() if size and (wanted or settings.annotation.preannotate) else None
    model = model if model and model.can_pick else None
    select, picks = None, free[:0]
    # The start of the random order, so that each round's sample holds the last one's, already encoded.
    candidates = free.head(max(settings.acquire.sample * number, size)) if settings.acquire.sample else free
    if wanted and len(candidates) < len(free) and (model or strategy.cold_start):
        notes.append(f"Picked from a random {len(candidates):,} of {len(free):,} items, as `sample` asks.")
    if wanted and model:
        select = name if selects(strategy) else settings.acquire.select or workspace.task.default_select
        find = partial(_search, workspace, settings, name, model, candidates)
        picker = Picker(workspace.learner, model, settings.model.samples, seed)
        scored = picker.pick(strategy, select, find, wanted)
        picks = free.loc[scored.index].assign(picked_by=name, score=scored["score"])
    elif wanted and strategy.cold_start:
        picks = _cold_start(workspace, candidates, wanted, seed)
        if size > LARGE_COLD_START:
            notes.append(
                f"No model picks these {size:,} items. A first batch of a few hundred, then "
                "`alloop retrain`, gets more from each later label."
            )
    elif wanted:
        luck = uniform(seed, "luck", free["key"])
        picks = free.iloc[np.argsort(luck)[:wanted]].assign(picked_by=RANDOM)
    # Taken after the picks, so that those which fall early in the order lengthen the random arm for free.
    control = free.head(size).drop(picks.index, errors="ignore").head(size - wanted).assign(picked_by=CONTROL)

    arms = {ACTIVE: picks, RANDOM: control, TEST: tests.assign(picked_by=TEST)}
    items = pd.concat([part.assign(arm=arm, rank=np.arange(1, len(part) + 1)) for arm, part in arms.items()])
    items = workspace.with_content(items.reindex(columns=["key", "id", "arm", "picked_by", "rank", "score"]))
    training = items[items["arm"] != TEST]
    predicted = model.predict_all(training)["value"] if model else pd.Series(dtype="str")
    items = disguised(items.assign(round=number, prediction=predicted), settings, seed)
    return Batch(items, select, notes + workspace.learner.notes())


def _search(
    workspace: Workspace, settings: Settings, strategy: str, model: Model, items: pd.DataFrame, search: Search
) -> pd.DataFrame:
    if current_hardware().ray:
        return search_on_cluster(workspace, settings, strategy, search, items, model.chunk_size)
    score = search.scorer(model, load_strategy(strategy, settings.acquire.options.get(strategy)))
    forecast(workspace, items, score, can_sample=True)
    return search.shortlist(map(score, workspace.chunks(items.index, model.chunk_size, "Scoring")))


def _test_items(workspace: Workspace, k: int, free_training_items: int) -> pd.DataFrame:
    """The test lane's next items: up to each segment's quota, and beyond it once training items run out."""
    due, reserve = due_and_reserve(workspace)
    size = max(min(len(due), room_for_tests(workspace, k)), k - free_training_items)
    return pd.concat([due, reserve]).head(size)


def _cold_start(workspace: Workspace, free: pd.DataFrame, k: int, seed: int) -> pd.DataFrame:
    candidates = free.head(max(COLD_START_CANDIDATES, 2 * k))
    if len(candidates) > k:
        forecast(workspace, candidates, workspace.learner.embed, can_sample=True)
        points = workspace.learner.embed(workspace.with_content(candidates))
        candidates = candidates.iloc[spread(points, k, seed)]
    return candidates.assign(picked_by=COLD_START)


def disguised(items: pd.DataFrame, settings: Settings, seed: int) -> pd.DataFrame:
    """Shuffled, and with each `prediction` that may be offered as its `suggestion`."""
    # A suggestion on a test item would inflate the score. Others go without too, so that none stands out.
    blind = uniform(settings.seed, "blind", items["key"]) < settings.annotation.blind_share
    items = items.assign(suggestion=items["prediction"].where(~blind & settings.annotation.preannotate))
    return items.iloc[np.argsort(uniform(seed, "shuffle", items["key"]))]
