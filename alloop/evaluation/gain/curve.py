"""The learning curve of both arms, at equal label counts, on the same test items."""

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
LUCK_REACH = 1.5  # a draw's luck shrinks as it grows, so it can stand for that of one up to this much longer


def measure_curve(
    arms: Arms,
    scores_of: Callable[[Items], Scores],
    resampler: Resampler,
    seed: int,
    from_zero: bool = False,
) -> pd.DataFrame:
    """A row for each arm, and one for their gap, at each budget. `scores_of` trains on items and tests."""
    rows, luck, luck_of = [], NO_VARIANCE, 0
    budgets = [0, *arms.budgets()] if from_zero else arms.budgets()
    with progress("Measuring the curve", len(budgets)) as advance:
        for labels in budgets:
            drawn = labels - len(arms.start)
            if arms.compared_at(labels) and drawn >= LUCK_REACH * luck_of:
                luck, luck_of = draw_luck(arms, labels, scores_of, resampler, seed), drawn
            intervals = compare_arms(arms, labels, scores_of, resampler, luck)
            reasons = arms.active_at(labels)["picked_by"].iloc[len(arms.start) :]
            picks = (
                int((~reasons.isin([PickedBy.COLD_START, PickedBy.CONTROL, PickedBy.RANDOM])).sum()),
                int((reasons == PickedBy.COLD_START).sum()),
            )
            rows += [
                (labels, arm, *interval, *picks, arms.overlap(labels)) for arm, interval in intervals.items()
            ]
            advance(1)
    return pd.DataFrame(
        rows, columns=["labels", "arm", "value", "low", "high", "model_picks", "cold_start_picks", "overlap"]
    )


def compare_arms(
    arms: Arms, labels: int, scores_of: Callable[[Items], Scores], resampler: Resampler, luck: Variance
) -> dict[Arm, tuple[float, float, float]]:
    """Values and 95% intervals: the active arm's and, where the random arm reaches, its and the gap's."""
    active = scores_of(arms.active_at(labels))
    intervals = {Arm.ACTIVE: resampler.score_interval(active)}
    if labels <= len(arms.start):
        intervals[Arm.RANDOM] = intervals[Arm.ACTIVE]
    elif arms.compared_at(labels):
        random = scores_of(arms.random_at(labels))
        intervals[Arm.RANDOM] = resampler.score_interval(random, luck)
        intervals[Arm.GAP] = resampler.gap_interval(active, random, luck)
    return intervals


def draw_luck(
    arms: Arms, labels: int, scores_of: Callable[[Items], Scores], resampler: Resampler, seed: int
) -> Variance:
    """The luck of the random arm's draw at this size, from models on halves of it."""
    drawn = arms.random.head(labels - len(arms.start))
    orders = (uniform(seed, f"half {number}", drawn["key"]).argsort() for number in range(HALVES))
    halves = (pd.concat([arms.start, drawn.iloc[order[: len(drawn) // 2]]]) for order in orders)
    return resampler.draw_variance([scores_of(half) for half in halves])
