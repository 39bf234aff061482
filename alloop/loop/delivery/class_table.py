"""Gathers the evidence for the report's table of classes, from a project and its model."""

import numpy as np

from alloop.evaluation.by_class import ClassResult, PoolEvidence, class_results, occurrences
from alloop.evaluation.expected_counts import Answers, expected_counts
from alloop.frames import Content, Items
from alloop.loop.rounds.suspects import FEWEST_LABELS, out_of_fold
from alloop.loop.trials import Trials
from alloop.models.base import Model
from alloop.store.names import ItemState, Lane
from alloop.store.snapshot import Snapshot
from alloop.tasks.classes import Classes
from alloop.wording import count

SAMPLED_ITEMS = 5000
ENOUGH_FOR_A_CLASS = 30  # With fewer test labels for each class, the training labels are cross-validated too.
MOST_REFITTED = 5000  # More training labels than this are not cross-validated.


def unlabeled_training_items(snapshot: Snapshot) -> Items:
    """Return the items of the training lane that have no label, and were not said to fit no class."""
    lane = snapshot.items[snapshot.items["lane"] == Lane.TRAIN]
    return lane[~lane["state"].isin([ItemState.LABELED, ItemState.NO_CLASS])]


def class_table(trials: Trials, model: Model) -> tuple[list[ClassResult], str]:
    """Return the results for each class, and a sentence that says what they were estimated from."""
    snapshot, classes, training = trials.snapshot, trials.task.classes, trials.snapshot.training_items
    unlabeled = unlabeled_training_items(snapshot)
    sample = _answered(model, snapshot.with_content(unlabeled.nsmallest(SAMPLED_ITEMS, "order")))
    test, judged = _answered(model, trials.test), None
    thin = len(test) < ENOUGH_FOR_A_CLASS * len(classes.names)
    if thin and trials.learner.fits_in_seconds and FEWEST_LABELS <= len(training) <= MOST_REFITTED:
        judged = out_of_fold(trials, []).rename(columns={"prediction": "predicted"})
    if test.empty and sample.empty and judged is None:
        return [], ""

    labels_C, expected = np.nansum(occurrences(classes, training["value"]), 0), None
    # The model's probabilities are used only if there are labels to check them against.
    if (len(test) or judged is not None) and (answers := _with_probabilities(model, classes, sample)):
        tested = _with_probabilities(model, classes, test)
        expected = expected_counts(answers, tested, occurrences(classes, test["value"]), labels_C)
    pool = PoolEvidence(
        len(training) + len(unlabeled), labels_C, judged, len(unlabeled), list(sample["predicted"]), expected
    )
    sources = {
        count(len(test), "test label"): len(test),
        f"the model's probabilities for {count(len(sample), 'unlabeled item')}": expected is not None,
        f"{count(len(training), 'training label')}, each judged by a model trained without it": (
            judged is not None
        ),
    }
    used = " and ".join(words for words, applies in sources.items() if applies)
    results = class_results(classes, test, trials.weights, pool)
    return results, used and f"These are estimates for new items, from {used}."


def _answered(model: Model, items: Content) -> Content:
    return items.assign(predicted=model.predict_all(items)["value"].to_numpy())


def _with_probabilities(model: Model, classes: Classes, items: Content) -> Answers | None:
    """Add each class's probability. Returns None for no items, or if answers are not about whole items."""
    probabilities = model.every_probability(items, list(classes.names)) if len(items) else None
    return None if probabilities is None else Answers(occurrences(classes, items["predicted"]), probabilities)
