"""Simulated runs, summed up for each strategy against random. Intervals are over seeds."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alloop.results import Estimate, SimulatedPoint, StrategyResult
from alloop.store.schema import RANDOM


def compare(points: pd.DataFrame) -> list[StrategyResult]:
    """`points` has a `score` and its `labels` for each `strategy`, `seed` and `round`."""
    by_round = {
        str(name): runs.pivot(index="round", columns="seed", values="score")
        for name, runs in points.groupby("strategy", sort=False)
    }
    labels = points.groupby("round")["labels"].mean().round().astype(int)
    random = by_round[RANDOM]
    results = []
    for name, scores in by_round.items():
        curve = [
            SimulatedPoint(
                labels=int(labels[number]),
                score=_estimate(scores.loc[number], 0),
                gain=None if name == RANDOM else _estimate(scores.loc[number] - random.loc[number], -1),
            )
            for number in scores.index
        ]
        needed = labels_to_reach(labels, scores.mean(axis=1), random.mean(axis=1).max())
        results.append(StrategyResult(name, curve, _estimate(scores.apply(_area, labels=labels), 0), needed))
    return results


def labels_to_reach(labels: "pd.Series[int]", scores: "pd.Series[float]", target: float) -> int | None:
    """Where the curve, drawn straight between its points, first reaches the target."""
    reached = np.flatnonzero(scores.to_numpy() >= target)
    if not len(reached):
        return None
    around = slice(max(0, reached[0] - 1), reached[0] + 1)
    return round(np.interp(target, scores.iloc[around], labels.iloc[around]))


def _area(scores: "pd.Series[float]", labels: "pd.Series[int]") -> float:
    """The area under the curve over its width, which is the mean score along it."""
    width = labels.max() - labels.min()
    return float(np.trapezoid(scores, labels) / width if width else scores.mean())


def _estimate(by_seed: "pd.Series[float] | pd.DataFrame", lowest: float) -> Estimate:
    values = by_seed.to_numpy()
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None, None)
    reach = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5)
    return Estimate(mean, max(lowest, mean - reach), min(1.0, mean + reach))
