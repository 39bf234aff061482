"""Fits the map that makes `confidence` true, on training labels that are held out in turn."""

import numpy as np
import pandas as pd

from alloop.evaluation.calibration import fit_confidence_map
from alloop.evaluation.gain.arms import Arms
from alloop.frames import Items
from alloop.loop.training.folds import folds_of
from alloop.loop.trials import Trials
from alloop.models.base import Model
from alloop.models.confidence import ConfidenceMap
from alloop.progress import progress
from alloop.store.names import PickedBy

FOLDS = 3
FEWEST_LABELS = 60
ENOUGH_RANDOM = 400  # held-out labels, after which no further fold is fitted
RANDOM = PickedBy.RANDOM


def calibrate(trials: Trials, model: Model) -> ConfidenceMap:
    """The map for the `model` that was trained on all of the training labels. No test label is read."""
    if len(trials.snapshot.training_items) < FEWEST_LABELS or not model.can_pick or model.positive:
        return ConfidenceMap()
    return fit_confidence_map(held_out_answers(trials), lowest_confidence(trials, model))


def held_out_answers(trials: Trials) -> pd.DataFrame:
    """Each label's `origin`, the `confidence` of a model without it, and whether that was `right`."""
    training = trials.snapshot.training_items
    origins, folds = origin_of(trials, training), folds_of(training, FOLDS, trials.seed)
    parts, random = [], 0
    with progress("Calibrating the confidence", FOLDS) as advance:
        for fold in range(FOLDS):
            model, held = trials.fit(training[folds != fold]), training[folds == fold]
            held = trials.snapshot.with_content(held)
            predicted = model.predict_all(held)
            right = trials.task.metric.right(predicted["value"].tolist(), held)
            parts.append(predicted[["confidence"]].assign(right=right, origin=origins[held.index]))
            advance(1)
            if (random := random + (origins[held.index] == RANDOM).sum()) >= ENOUGH_RANDOM:
                break
    return pd.concat(parts)


def origin_of(trials: Trials, training: Items) -> "pd.Series[str]":
    """How each label came to be: `random` for the curve's random arm, and otherwise its `picked_by`."""
    arm = Arms.of(trials.snapshot.items, 1, trials.seed).random
    return training["picked_by"].astype("str").mask(training.index.isin(arm.index), RANDOM)


def lowest_confidence(trials: Trials, model: Model) -> float:
    """Where an answer is the likeliest of the model's K classes, that is 1/K."""
    task, some = trials.task, trials.snapshot.with_content(trials.snapshot.training_items.head(10))
    if task.labels.is_set or (found := model.every_probability(some, list(task.classes.names))) is None:
        return 0.0
    return 1 / np.count_nonzero(found.any(0))
