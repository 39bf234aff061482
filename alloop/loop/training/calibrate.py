"""Fits the map that calibrates `confidence`, by cross-validation on the training labels."""

import numpy as np
import pandas as pd

from alloop.evaluation.calibration import fit_confidence_map
from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.sources import OWN_CHOICE, misjudged_by_own_labels
from alloop.frames import Examples, confidence_column
from alloop.loop.sources.together import Together
from alloop.loop.trials import Trials
from alloop.models.base import Model
from alloop.models.confidence import ConfidenceMap
from alloop.store.names import PickedBy
from alloop.tasks.base import Task

FOLDS = 3
FEWEST_LABELS = 60
ENOUGH_UNPICKED = 500  # No further fold is fitted once this many held-out labels were picked by no model.


def calibrate(trials: Trials, model: Model) -> tuple[ConfidenceMap, ConfidenceMap]:
    """Return the maps for the `model` alone and together with the sources. No test label is read."""
    if len(trials.snapshot.training_items) < FEWEST_LABELS or not model.can_pick:
        return ConfidenceMap(), ConfidenceMap()
    # With one class beside the positive one, there is no choice among the others to calibrate.
    if (floor := _lowest_confidence(trials, model.alone)) == 1:
        return ConfidenceMap(), ConfidenceMap()
    alone, together = _held_out_answers(trials)
    return fit_confidence_map(alone, floor), fit_confidence_map(together, floor)


def _held_out_answers(trials: Trials) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each label's `picked_by`, a held-out model's `confidence`, and whether that was `right`.

    The first table is for the model alone, and the second for the labels that have a suggestion. `picked_by`
    is `random` for every label of the random sample, which includes a few of the picks.
    """
    training, arms = trials.snapshot.training_items, Arms.of(trials.snapshot.items, 1, trials.seed)
    at_random = training.index.isin(arms.random.index) | training["drawn"]
    origins = training["picked_by"].astype("str").mask(at_random, PickedBy.RANDOM)
    unpicked = origins.isin([PickedBy.RANDOM, PickedBy.IMPORT])
    alone, together, seen = [], [], 0
    for model, held in trials.cross_validate(training, FOLDS, "Calibrating the confidence"):
        alone.append(_judged(model.alone, trials.task, held))
        if isinstance(model, Together) and (covered := model.weighed.suggestions.cover(held)).any():
            together.append(_judged(model, trials.task, held[covered]))
        if (seen := seen + unpicked[held.index].sum()) >= ENOUGH_UNPICKED:
            break
    # Labels that were chosen for a source's mistakes say nothing about other items.
    if together and misjudged_by_own_labels(
        trials.task, trials.suggestions, trials.snapshot.with_content(training)
    ):
        origins = origins[~training["picked_by"].isin(OWN_CHOICE)]
    tables = pd.concat(alone), pd.concat([alone[0][:0], *together])
    return tables[0].join(origins, how="inner"), tables[1].join(origins, how="inner")


def _judged(model: Model, task: Task, held: Examples) -> pd.DataFrame:
    predicted, metric = model.predict_all(held), task.metric
    values = predicted["value"].tolist()
    judged = predicted[["confidence"]].assign(right=metric.right_where_asked(values, held))
    if not model.can_pick:
        return judged[:0]
    if cells := metric.by_cell(values, held):
        # A text's confidence is the product of its cells'. An open cell is not judged, so it is divided out.
        own_NQ = predicted.reindex(columns=[*map(confidence_column, task.questions)]).fillna(1).to_numpy()
        open_N = np.where(cells.asked_NQ, 1, own_NQ).prod(1).clip(1e-300)
        return judged.assign(confidence=(judged["confidence"] / open_N).clip(upper=1))
    if model.positive and (positive := model.class_probabilities(held, model.positive)) is not None:
        # That class's probability is calibrated in training, so the map is for the choice among the others.
        others = (predicted["value"] != model.positive) & (held["value"] != model.positive)
        return judged.assign(confidence=judged["confidence"] / (1 - positive))[others]
    return judged


def _lowest_confidence(trials: Trials, model: Model) -> float:
    """Return the least possible confidence: 1/K if an answer is the likeliest of K classes, or else 0."""
    if trials.task.labels.is_set:
        return 0.0
    item = trials.snapshot.with_content(trials.snapshot.training_items.head(1))
    others = [each for each in trials.task.classes.names if each != model.positive]
    found = model.every_probability(item, others)
    return 0.0 if found is None else 1 / int(np.count_nonzero(found))
