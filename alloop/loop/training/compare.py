"""The command `compare`, which estimates what other models would gain on new items, and advises on one.

A model picks the items that it finds hard, so any other model looks too good on them. The gain is therefore
measured on the test labels. The advice reads only training labels that no model picked, since a model that
was chosen on the test labels would have too high a test score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from alloop.errors import AlloopError
from alloop.evaluation.gain.random_sample import answered_prefix
from alloop.evaluation.intervals import NO_VARIANCE, Resampler
from alloop.frames import Examples
from alloop.loop.forecast import seconds_per_item
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.notes import collecting, told
from alloop.notes.training import TrainingNote
from alloop.nouns import worded
from alloop.progress import progress
from alloop.results import Candidate, Compared, Estimate
from alloop.settings import as_toml, flattened
from alloop.store.names import Lane, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.wording import count

FOLDS = 3  # No fit leaves out more than one of this many parts of the labels.
FEWEST_LABELS = 60
FEWEST_SCORED, FEWEST_POSITIVES = 30, 10  # A gain is measured only on at least this many labels.
MOST_VALIDATED = 1500
_MORE_AT_RANDOM = "Label a batch from `alloop acquire --strategy random`."


@dataclass(frozen=True)
class _Tried:
    """How one candidate did, whose settings differ from today's by `changes`."""

    changes: dict[str, Any]
    tested: Scores | None  # the score on each test label
    validated: Scores | None  # the score on each training label that was held out
    training: float  # seconds to fit on all the labels
    reading: float  # seconds to predict the whole pool for the first time


def compare(workspace: Workspace, encoders: Sequence[str]) -> Compared:
    snapshot, task, own = workspace.snapshot, workspace.task, workspace.trials()
    training = snapshot.training_items
    if len(training) < FEWEST_LABELS:
        raise AlloopError(
            worded(
                f"Comparing takes {FEWEST_LABELS} training labels, and there are {len(training)}. "
                "Label another batch first."
            )
        )
    drawn = _drawn_at_random(snapshot)
    unpicked = training[drawn | training["picked_by"].isin([PickedBy.IMPORT, PickedBy.COLD_START])]
    validation = snapshot.with_content(unpicked.nsmallest(MOST_VALIDATED, "order"))
    on_test, on_validation = _resampler(task, own.test, own.weights), _resampler(task, validation, None)
    if not (on_test or on_validation):
        raise AlloopError(
            f"Comparing takes {_fewest(task)} that no model picked, in the test set or in training, and "
            f"there are fewer. {_MORE_AT_RANDOM}"
        )
    today, offered = flattened(task.settings), task.candidates()
    if encoders:
        # A named encoder takes the place of the task's larger one, where it has such a candidate.
        alike = next((changes for changes in offered if "model.encoder" in changes), {})
        offered = [alike | {"model.encoder": name} for name in encoders]
    every = [{key: value for key, value in changes.items() if today[key] != value} for changes in offered]
    tried, failed = list[_Tried](), []
    with progress("Comparing", 1 + sum(map(bool, every))) as advance:
        for changes in [{}, *filter(None, every)]:
            try:
                trials = workspace.trials(changes)
                tried.append(_try(trials, changes, validation if on_validation else None, bool(on_test)))
            except AlloopError as error:
                if not changes:
                    raise
                failed.append(Candidate(changes, None, None, None, None))
                TrainingNote.CANDIDATE_FAILED.tell(settings=as_toml(changes), error=str(error))
            advance(1)
    if failed and len(tried) == 1:
        raise AlloopError(f"There is nothing to compare with. {' '.join(told())}")

    # Held-out labels can replace a test set only if all are random, since picks leave gaps in the pool.
    shown = on_test or (on_validation if drawn.all() else None)
    scores = [each.tested if on_test else each.validated for each in tried]
    candidates = [
        Candidate(
            each.changes,
            *_score_and_gain(shown, own_scores, scores[0] if each.changes else None),
            each.training,
            each.reading,
        )
        for each, own_scores in zip(tried, scores, strict=True)
    ]
    best = _best(tried, on_validation).changes if on_validation else {}
    return Compared(
        task.metric.name,
        len(training),
        candidates + failed,
        best,
        _advice(task, best, len(validation) if on_validation else 0, bool(on_test)),
        len(own.test) if on_test else 0,
    )


def _drawn_at_random(snapshot: Snapshot) -> "pd.Series[bool]":
    """Say which training labels are a random sample, including picks that the draw would have reached."""
    training, lane = snapshot.training_items, snapshot.items[snapshot.items["lane"] == Lane.TRAIN]
    reached = training.index.isin(answered_prefix(lane).index)
    return training["drawn"] | (training["picked_by"] == PickedBy.RANDOM) | reached


def _resampler(task: Task, items: Examples, weights: Scores | None) -> Resampler | None:
    """Prepare bootstrap intervals for scores on these items. Returns None if the items are too few."""
    support = task.metric.support(items)
    if len(items) < FEWEST_SCORED or support < FEWEST_POSITIVES:
        return None
    weights = np.ones(len(items)) if weights is None else weights
    return Resampler(items["group"], weights, task.settings.seed, support)


def _fewest(task: Task) -> str:
    return task.metric.labels_needed(FEWEST_SCORED, FEWEST_POSITIVES)


@collecting()  # A candidate's model is thrown away, and so are the notes on it.
def _try(trials: Trials, changes: dict[str, Any], validation: Examples | None, on_test: bool) -> _Tried:
    snapshot, metric = trials.snapshot, trials.task.metric
    validated = None if validation is None else _cross_validated(trials, validation)
    started = perf_counter()
    model = trials.as_scored(trials.fit(snapshot.training_items))
    _ = model.alone  # With suggestions, the model alone may take a further fit, which counts as training.
    training, tested = perf_counter() - started, None
    if on_test:
        said = model.predict_all(trials.test)["value"].tolist()
        tested = metric.counts(said, trials.test).contributions(trials.weights)
    reading = len(snapshot.items) * next(seconds_per_item(snapshot, snapshot.items, model.predict_all))
    return _Tried(changes, tested, validated, training, reading)


def _cross_validated(trials: Trials, validation: Examples) -> Scores:
    """Score each `validation` label with a model that was trained without that label's group."""
    training, predicted = trials.snapshot.training_items, pd.Series("", validation.index)
    related = training[training["group"].isin(validation["group"])]
    folds = math.ceil(FOLDS * len(related) / len(training))
    for model, left_out in trials.cross_validate(related, folds, "Cross-validating"):
        held = validation[validation.index.isin(left_out.index)]
        predicted[held.index] = model.predict_all(held)["value"]
    return trials.task.metric.counts(predicted.tolist(), validation).contributions()


def _score_and_gain(
    resampler: Resampler | None, scores: Scores | None, todays: Scores | None
) -> tuple[float | None, Estimate | None]:
    if resampler is None or scores is None:
        return None, None
    gain = None if todays is None else Estimate(*resampler.gap_interval(scores, todays, NO_VARIANCE))
    return resampler.mean(scores), gain


def _best(tried: list[_Tried], resampler: Resampler) -> _Tried:
    """Choose among the models within a standard error of the best, whose lead may be sampling noise.

    The current model is kept if it is one of them. Otherwise the quickest to train and to read the pool wins.
    """
    scores = [each.validated for each in tried if each.validated is not None]
    top = max(scores, key=resampler.mean)
    near = [resampler.mean(top - own) <= resampler.variance(top - own).value ** 0.5 for own in scores]
    return tried[0] if near[0] else min(compress(tried, near), key=lambda each: each.training + each.reading)


def _advice(task: Task, best: dict[str, Any], validated: int, on_test: bool) -> str:
    why = "A model that is chosen on the test labels gets too high a test score"
    if not validated:
        return (
            f"No advice yet. {why}, and choosing on the training labels takes {_fewest(task)} that no model "
            f"picked. {_MORE_AT_RANDOM}"
        )
    basis = f" That choice rests on {count(validated, 'held-out training label')}, and on no test label."
    if not best:
        return "Keep today's model: no candidate is better by more than a standard error." + basis * on_test
    return (
        f"Set {as_toml(best)} in alloop.toml, and run `alloop retrain`.{basis * on_test} If it is slow, go "
        "on picking with today's model, and set it once the labels are in."
    )
