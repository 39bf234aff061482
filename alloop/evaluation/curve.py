"""The learning curve of both arms, at equal label counts, on the same test items."""

from collections.abc import Callable

import pandas as pd

from alloop.evaluation.arms import SMALLEST_BUDGET, Arms
from alloop.evaluation.intervals import Resampler, Scores
from alloop.hashing import uniform
from alloop.progress import progress
from alloop.store.schema import ACTIVE, COLD_START, CONTROL, GAP, RANDOM

HALVES = 6


def measure_curve(
    arms: Arms,
    scores_of: Callable[[pd.DataFrame], Scores],
    resampler: Resampler,
    seed: int,
    from_zero: bool = False,
) -> pd.DataFrame:
    """A row for each arm, and one for their gap, at each budget. `scores_of` trains on items and tests."""
    rows = []
    budgets = [0, *arms.budgets()] if from_zero else arms.budgets()
    with progress("Measuring the curve", len(budgets)) as advance:
        for labels in budgets:
            intervals = compare_arms(arms, labels, scores_of, resampler, seed)
            reasons = arms.active_at(labels)["picked_by"].iloc[len(arms.start) :]
            picks = (
                int((~reasons.isin([COLD_START, CONTROL, RANDOM])).sum()),
                int((reasons == COLD_START).sum()),
            )
            rows += [
                (labels, arm, *interval, *picks, arms.overlap(labels)) for arm, interval in intervals.items()
            ]
            advance(1)
    return pd.DataFrame(
        rows, columns=["labels", "arm", "value", "low", "high", "model_picks", "cold_start_picks", "overlap"]
    )


def compare_arms(
    arms: Arms, labels: int, scores_of: Callable[[pd.DataFrame], Scores], resampler: Resampler, seed: int
) -> dict[str, tuple[float, float, float]]:
    """Values and 95% intervals: the active arm's and, where the random arm reaches, its and the gap's."""
    active = scores_of(arms.active_at(labels))
    intervals = {ACTIVE: resampler.score_interval(active)}
    if labels <= len(arms.start):
        intervals[RANDOM] = intervals[ACTIVE]
    elif len(arms.start) + SMALLEST_BUDGET <= labels <= arms.random_end:
        random = scores_of(arms.random_at(labels))
        luck = resampler.draw_variance([scores_of(half) for half in _halves(arms, labels, seed)])
        intervals[RANDOM] = resampler.score_interval(random, luck)
        intervals[GAP] = resampler.gap_interval(active, random, luck)
    return intervals


def _halves(arms: Arms, labels: int, seed: int) -> list[pd.DataFrame]:
    drawn = arms.random.head(labels - len(arms.start))
    orders = (uniform(seed, f"half {number}", drawn["key"]).argsort() for number in range(HALVES))
    return [pd.concat([arms.start, drawn.iloc[order[: len(drawn) // 2]]]) for order in orders]
