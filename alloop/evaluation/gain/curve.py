"""Measures the learning curve of both arms, at equal numbers of labels and on the same test items."""

from collections.abc import Callable

import pandas as pd

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.intervals import NO_VARIANCE, Resampler, Variance
from alloop.frames import Items
from alloop.hashing import uniform
from alloop.progress import progress
from alloop.store.names import Arm, PickedBy
from alloop.tasks.metric import Scores

HALVES = 6
# The variance from a training sample shrinks as the sample grows. So it is safe to reuse an estimate for
# samples up to this many times larger.
VARIANCE_REACH = 1.5


def measure_curve(
    arms: Arms,
    scores_of: Callable[[Items], Scores],
    resampler: Resampler,
    seed: int,
    from_zero: bool = False,
) -> pd.DataFrame:
    """Return a row for each arm and one for their gap, at each number of labels.

    `scores_of` trains a model on some items, and returns its score for each test item.
    """
    rows, variance, variance_size = [], NO_VARIANCE, 0
    budgets = [0, *arms.budgets()] if from_zero else arms.budgets()
    with progress("Measuring the curve", len(budgets)) as advance:
        for labels in budgets:
            drawn = labels - len(arms.start)
            if arms.compared_at(labels) and drawn >= VARIANCE_REACH * variance_size:
                variance, variance_size = training_variance(arms, labels, scores_of, resampler, seed), drawn
            intervals = compare_arms(arms, labels, scores_of, resampler, variance)
            reasons = arms.active_at(labels)["picked_by"].iloc[len(arms.start) :]
            by_model = int((~reasons.isin([PickedBy.COLD_START, PickedBy.CONTROL, PickedBy.RANDOM])).sum())
            picks = (by_model, int((reasons == PickedBy.COLD_START).sum()), arms.overlap(labels))
            rows += [(labels, arm, *interval, *picks) for arm, interval in intervals.items()]
            advance(1)
    return pd.DataFrame(
        rows, columns=["labels", "arm", "value", "low", "high", "model_picks", "cold_start_picks", "overlap"]
    )


def compare_arms(
    arms: Arms, labels: int, scores_of: Callable[[Items], Scores], resampler: Resampler, variance: Variance
) -> dict[Arm, tuple[float, float, float]]:
    """Score the active arm, and if the random arm is long enough, also that arm and the gap.

    Each result is a value and its 95% interval. `variance` is that from the training sample.
    """
    active = scores_of(arms.active_at(labels))
    intervals = {Arm.ACTIVE: resampler.score_interval(active)}
    if labels <= len(arms.start):
        intervals[Arm.RANDOM] = intervals[Arm.ACTIVE]
    elif arms.compared_at(labels):
        random = scores_of(arms.random_at(labels))
        intervals[Arm.RANDOM] = resampler.score_interval(random, variance)
        intervals[Arm.GAP] = resampler.gap_interval(active, random, variance)
    return intervals


def training_variance(
    arms: Arms, labels: int, scores_of: Callable[[Items], Scores], resampler: Resampler, seed: int
) -> Variance:
    """Estimate the variance from the random arm's training sample, with models on random halves of it."""
    drawn = arms.random.head(labels - len(arms.start))
    orders = (uniform(seed, f"half {number}", drawn["key"]).argsort() for number in range(HALVES))
    halves = (pd.concat([arms.start, drawn.iloc[order[: len(drawn) // 2]]]) for order in orders)
    return resampler.training_variance([scores_of(half) for half in halves])
