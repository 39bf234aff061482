"""`compare`: candidate models on the project's own training labels, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from alloop.errors import AlloopError
from alloop.evaluation.intervals import NO_VARIANCE, Resampler
from alloop.frames import Examples
from alloop.hashing import derive_seed, uniform
from alloop.loop.workspace import Workspace
from alloop.models.base import Resources
from alloop.progress import progress
from alloop.results import Candidate, Compared, Estimate
from alloop.settings import as_toml, flattened
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

FOLDS = 3
FEWEST_LABELS, MOST_LABELS = 60, 1500
PROBED_ITEMS = 48


def compare(workspace: Workspace, encoders: Sequence[str]) -> Compared:
    snapshot, task = workspace.snapshot, workspace.task
    if len(snapshot.training_items) < FEWEST_LABELS:
        raise AlloopError(
            f"Comparing takes {FEWEST_LABELS} training labels, and there are {len(snapshot.training_items)}. "
            "Label another batch first."
        )
    labeled = snapshot.with_content(
        snapshot.training_items.nsmallest(MOST_LABELS, "order").sort_values("key")
    )
    today, offered = flattened(task.settings), task.candidates()
    if encoders:
        offered = [next(iter(offered)) | {"model.encoder": name} for name in encoders]
    every = [{key: value for key, value in changes.items() if today[key] != value} for changes in offered]
    notes: list[str] = []
    tried, failed = list[_Tried](), []
    with progress("Comparing", 1 + sum(map(bool, every))) as advance:
        for changes in [{}, *filter(None, every)]:
            try:
                other = type(task)(
                    task.settings.changed(changes), dict(task.classes.names), task.classes.history
                )
                tried.append(_try(snapshot, other, workspace.resources, labeled, changes))
            except AlloopError as error:
                if not changes:
                    raise
                failed.append(Candidate(changes, None, None, None, None))
                notes.append(f"Left out {as_toml(changes)}: {error}")
            advance(1)

    if failed and len(tried) == 1:
        raise AlloopError(f"There is nothing to compare with. {' '.join(notes)}")
    resampler = Resampler(labeled["group"], np.ones(len(labeled)), task.settings.seed)
    # The quickest of those within a standard error of the best, since the best of several is partly luck.
    top = max(tried, key=lambda each: each.scores.mean())
    near = [
        each
        for each in tried
        if (top.scores - each.scores).mean() <= resampler.variance(top.scores - each.scores).value ** 0.5
    ]
    best = (
        tried[0]
        if any(each is tried[0] for each in near)
        else min(near, key=lambda each: each.training + each.reading)
    )
    advice = "Keep today's model: no candidate is better by more than a standard error."
    if best.changes:
        advice = (
            f"Set {as_toml(best.changes)} in alloop.toml, and run `alloop retrain`. If it is slow, go on "
            "picking "
            "with today's model, and set it once the labels are in."
        )
    candidates = [
        Candidate(
            each.changes,
            float(each.scores.mean()),
            Estimate(*resampler.gap_interval(each.scores, tried[0].scores, NO_VARIANCE))
            if each.changes
            else None,
            each.training * len(snapshot.training_items) / (len(labeled) * (1 - 1 / FOLDS)),
            each.reading * len(snapshot.items),
        )
        for each in tried
    ]
    return Compared(task.metric.name, len(labeled), candidates + failed, best.changes, advice, notes=notes)


@dataclass(frozen=True)
class _Tried:
    changes: dict[str, Any]
    scores: Scores
    training: float  # seconds, for one fold
    reading: float  # for one item of the pool


def _try(
    snapshot: Snapshot, task: Task, resources: Resources, labeled: Examples, changes: dict[str, Any]
) -> _Tried:
    """The labeled items stand in for the pool, so that no candidate has to read all of that first."""
    learner = task.learner(replace(resources, pool_sample=labeled.head, suggestions=None))
    seed, predicted, seconds = task.settings.seed, pd.Series("", labeled.index), []
    units = labeled["group"] if labeled["group"].nunique() >= FOLDS else labeled["key"]
    folds = np.unique(uniform(seed, "fold", units), return_inverse=True)[1] % FOLDS
    for fold in range(FOLDS):
        started, fitted = perf_counter(), labeled[folds != fold]
        model = learner.fit(fitted, fitted["value"].tolist(), derive_seed(seed, "train"))
        seconds.append(perf_counter() - started)
        predicted[folds == fold] = model.predict_all(labeled[folds == fold])["value"]
    # Unseeded, or a second run would time what the first has cached. The first few only load the encoder.
    probe = snapshot.with_content(snapshot.items.sample(min(PROBED_ITEMS + 4, len(snapshot.items))))
    model.predict_all(probe[:4])
    started = perf_counter()
    model.predict_all(probe[4:])
    reading = (perf_counter() - started) / len(probe[4:])
    return _Tried(
        changes, task.metric.counts(predicted.tolist(), labeled).contributions(), min(seconds), reading
    )
