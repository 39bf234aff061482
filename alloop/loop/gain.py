"""Estimates the gain over random at today's number of labels, or says why that cannot be done."""

import numpy as np
import pandas as pd

from alloop.evaluation.arms import Arms
from alloop.evaluation.extrapolation import Sizes, estimate_gain
from alloop.evaluation.intervals import Resampler, Scores
from alloop.evaluation.near_ties import Outcomes, tie_share
from alloop.evaluation.random_sample import RandomSample, mean_size
from alloop.evaluation.verdict import says_nothing
from alloop.hashing import derive_seed
from alloop.loop.status import gain_basis
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.progress import progress
from alloop.results import GainEstimate
from alloop.store.schema import CONTROL, RANDOM, TRAIN, Gain

FEWEST_TEST_GROUPS = 50
FEWEST_DRAWN = 20  # labels in each of the small random models
FURTHEST_REACH = 8  # times the large random models' labels
MOST_LABELED = 0.9  # of the pool, past which random would have much the same labels


class NoEstimateError(Exception):
    """Its message follows "cannot be estimated:" in the verdict."""


def live_gain(workspace: Workspace, trials: Trials, arms: Arms, active: Outcomes) -> Gain:
    """`active` is how the user's model did on the test items."""
    basis = gain_basis(workspace)
    if len(arms.active) and arms.active["picked_by"].isin([CONTROL, RANDOM]).all():
        return Gain(basis=basis, obstacle="the batches were all picked at random, so there is none.")
    try:
        return Gain(basis=basis, estimate=gain_over_random(workspace, trials, arms, active))
    except NoEstimateError as error:
        return Gain(basis=basis, obstacle=str(error))


def gain_over_random(workspace: Workspace, trials: Trials, arms: Arms, active: Outcomes) -> GainEstimate:
    """For any model with as many labels as the active arm, however they were picked."""
    _require_something_to_compare(workspace, trials, arms)
    items, seed = workspace.snapshot.items, workspace.settings.seed
    test = workspace.snapshot.test_items
    if workspace.state.own_test:
        sample = RandomSample.of_own_test(items, arms, test, seed)
    else:
        sample = RandomSample.of_lane(items, arms, test, trials.weights(), seed)
    pretrained = workspace.learner.starting_model() is not None
    sizes = Sizes(
        small=mean_size(sample.small),
        large=mean_size(sample.large),
        today=len(arms.active),
        start=len(arms.start),
        head_start=len(arms.start) + pretrained * len(arms.active),
    )
    _require_random_labels(workspace, sample, sizes)

    ties = tie_share(active.scores)
    large, small = _random_scores(workspace, trials, arms, sample, ties)
    resampler = Resampler(sample.evaluation["group"], sample.weights, derive_seed(seed, "resample"))
    estimate = estimate_gain(active.credit(ties), large, small, sizes, sample.test_weights, resampler)
    if says_nothing(estimate.low, estimate.high):
        raise NoEstimateError("there are too few labels yet to tell anything.")
    return estimate


def _random_scores(
    workspace: Workspace, trials: Trials, arms: Arms, sample: RandomSample, ties: float
) -> tuple[Scores, Scores]:
    """The large models' score for each evaluation item, and each small model's, where it has one."""
    evaluation, fits = workspace.with_content(sample.evaluation), sample.large + sample.small
    scores = np.full((len(fits), len(evaluation)), np.nan)
    with progress("Estimating the gain", len(fits)) as advance:
        for row, fit in zip(scores, fits, strict=True):
            training = pd.concat([arms.start, fit.drawn])
            row[fit.scored] = trials.outcomes(training, evaluation[fit.scored]).credit(ties)
            advance(1)
    return np.nanmean(scores[: len(sample.large)], 0), scores[len(sample.large) :]


def _require_something_to_compare(workspace: Workspace, trials: Trials, arms: Arms) -> None:
    if arms.active.empty:
        since = " since the pool grew" if len(workspace.state.segments) > 1 else ""
        raise NoEstimateError(f"no training label has come from a batch{since}.")
    drawable = int((workspace.snapshot.items["lane"] == TRAIN).sum()) - len(arms.start)
    if len(arms.active) > MOST_LABELED * drawable:
        raise NoEstimateError(
            "nearly all of the pool is labelled, so random would have much the same labels."
        )
    if (groups := trials.test["group"].nunique()) < FEWEST_TEST_GROUPS:
        kind = "test labels" if groups == len(trials.test) else "groups with a test label"
        raise NoEstimateError(
            f"there are too few labels. It takes {FEWEST_TEST_GROUPS} {kind}, and this project has {groups}."
        )


def _require_random_labels(workspace: Workspace, sample: RandomSample, sizes: Sizes) -> None:
    smallest = min(len(fit.drawn) for fit in sample.small)
    if sizes.today < 3 * FEWEST_DRAWN:
        raise NoEstimateError("there are too few labels from batches yet.")
    if smallest < FEWEST_DRAWN or sizes.today > FURTHEST_REACH * sizes.large:
        why = ", and your own test set cannot stand in for them" if workspace.state.own_test else ""
        raise NoEstimateError(
            f"too few labels were drawn at random{why}. Each batch's `control` share adds to them, "
            "once it is answered."
        )
