"""Estimates the gain over random picks at the present number of labels, or says why it cannot."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.extrapolation import RandomScores, Sizes, estimate_gain
from alloop.evaluation.gain.near_ties import GAP_KEPT, Outcomes, tie_share
from alloop.evaluation.gain.random_sample import RandomSample, mean_size
from alloop.evaluation.gain.verdict import says_nothing
from alloop.evaluation.intervals import Resampler
from alloop.hashing import derive_seed
from alloop.loop.goals import goal_of
from alloop.loop.open_cells import open_questions
from alloop.loop.status import gain_basis
from alloop.loop.trials import Trials
from alloop.notes.training import TrainingNote
from alloop.progress import progress
from alloop.results import GainEstimate
from alloop.store.names import Lane, PickedBy
from alloop.store.schema import Gain
from alloop.tasks.base import Task

FEWEST_TEST_GROUPS = 50
FEWEST_DRAWN = 20  # Each of the small random models needs this many labels.
FURTHEST_REACH = 8  # The estimate reaches up to this many times the large random models' labels.
MOST_LABELED = 0.9  # Beyond this share of the pool, random picks would have much the same labels.


class NoEstimateError(Exception):
    """The gain cannot be estimated. The message follows "cannot be estimated:", or stands alone."""


def live_gain(trials: Trials, arms: Arms, active: Outcomes) -> Gain:
    """Estimate the gain of the project's model, whose outcomes on the test items are `active`."""
    basis = gain_basis(trials.snapshot)
    try:
        if len(arms.active) and (arms.active["drawn"] | (arms.active["picked_by"] == PickedBy.RANDOM)).all():
            raise NoEstimateError("the batches were all picked at random, so they cannot beat random picks.")
        return Gain(basis=basis, estimate=gain_over_random(trials, arms, active))
    except NoEstimateError as error:
        return Gain(basis=basis, obstacle=str(error))


def while_comparable(task: Task, arms: Arms) -> Arms:
    """End the random arm where a table's texts begin to differ in their open cells.

    The random arm takes its texts from later rounds than the active arm does. So after a question is added,
    it would have more answers to learn from at the same number of texts.
    """
    if arms.random.empty:
        return arms
    active, random = (open_questions(task, each).to_numpy() for each in (arms.active, arms.random))
    is_alike = np.logical_and.accumulate((active[: len(random)] == active[0]) & (random == active[0]))
    if not is_alike.all():
        TrainingNote.ARM_STOPS_AT_OPEN_CELLS.tell()
    return replace(arms, random=arms.random[is_alike])


def gain_over_random(trials: Trials, arms: Arms, active: Outcomes) -> GainEstimate:
    """Estimate the gain of any model with as many labels as the active arm, however they were picked."""
    _require_something_to_compare(trials, arms)
    items, seed = trials.snapshot.items, trials.seed
    test, own_test = trials.snapshot.test_items, trials.snapshot.state.own_test
    if own_test:
        sample = RandomSample.of_own_test(items, arms, test, seed)
    else:
        sample = RandomSample.of_lane(items, arms, test, trials.weights, seed)
    sizes = Sizes(
        first=len(sample.first.drawn),
        small=mean_size(sample.small),
        large=mean_size(sample.large),
        today=len(arms.active),
        pool=_drawable(trials, arms),
        start=len(arms.start),
        classes=len(trials.snapshot.state.classes),
        test_labels=0 if own_test else len(test),
    )
    _require_random_labels(sample, sizes, own_test=own_test)

    ties = tie_share(active.scores)
    own, random = active.credit(ties), _random_scores(trials, arms, sample, ties)
    gap_kept = 1.0 if np.array_equal(own, active.scores) else GAP_KEPT
    resampler = Resampler(sample.evaluation["group"], sample.weights, derive_seed(seed, "resample"))
    estimate = estimate_gain(own, random, sizes, sample.test_weights, resampler, gap_kept)
    if says_nothing(estimate.low, estimate.high):
        raise NoEstimateError("there are too few labels yet to tell anything.")
    return estimate


def _random_scores(trials: Trials, arms: Arms, sample: RandomSample, ties: float) -> RandomScores:
    evaluation = trials.snapshot.with_content(sample.evaluation)
    fits = [*sample.large, *sample.small, sample.first]
    scores = np.full((len(fits), len(evaluation)), np.nan)
    with progress("Estimating the gain", len(fits)) as advance:
        for row, fit in zip(scores, fits, strict=True):
            training = pd.concat([arms.start, fit.drawn])
            row[fit.scored] = trials.outcomes(training, evaluation[fit.scored]).credit(ties)
            advance(1)
    large, small = np.split(scores[:-1], [len(sample.large)])
    return RandomScores(first=scores[-1], small=small, large=np.nanmean(large, 0))


def _drawable(trials: Trials, arms: Arms) -> int:
    """Count the items that a random campaign from the same start could draw."""
    return int((trials.snapshot.items["lane"] == Lane.TRAIN).sum()) - len(arms.start)


def _require_something_to_compare(trials: Trials, arms: Arms) -> None:
    if trials.snapshot.holdout.weighted or not goal_of(trials.task).estimates_gain:
        raise NoEstimateError("the random labels include too few items of the positive class.")
    if arms.active.empty:
        since = " since the pool grew" if len(trials.snapshot.state.segments) > 1 else ""
        raise NoEstimateError(f"no training label has come from a batch{since}.")
    # The random models train on test texts too, and would be at a disadvantage if those had fewer answers.
    if open_questions(trials.task, pd.concat([arms.active, trials.snapshot.test_items])).nunique() > 1:
        raise NoEstimateError(
            "some texts have open cells that others have not, so equally many texts are not equally many "
            "answers. `alloop review` and `alloop review --test` ask about them."
        )
    if len(arms.active) > MOST_LABELED * _drawable(trials, arms):
        raise NoEstimateError(
            "nearly all of the pool is labelled, so random would have much the same labels."
        )
    if (groups := trials.test["group"].nunique()) < FEWEST_TEST_GROUPS:
        kind = "test labels" if groups == len(trials.test) else "groups with a test label"
        raise NoEstimateError(
            f"there are too few labels. It takes {FEWEST_TEST_GROUPS} {kind}, and this project has {groups}."
        )


def _require_random_labels(sample: RandomSample, sizes: Sizes, *, own_test: bool) -> None:
    smallest = min(len(fit.drawn) for fit in sample.small)
    if sizes.today < 3 * FEWEST_DRAWN:
        raise NoEstimateError("there are too few labels from batches yet.")
    if smallest < FEWEST_DRAWN or sizes.today > FURTHEST_REACH * sizes.large:
        why = ", and your own test set cannot stand in for them" if own_test else ""
        raise NoEstimateError(
            f"too few labels were drawn at random{why}. Each batch's `control` share adds to them, "
            "once it is answered."
        )
