"""Summarises simulated runs, and compares each strategy with random picks. Intervals are over seeds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alloop.results import Estimate, FinishedRun, SimulatedPoint, StrategyCost, StrategyResult
from alloop.store.names import PickedBy


def compare(points: pd.DataFrame) -> list[StrategyResult]:
    """Summarise each strategy. `points` has a row for each strategy, seed and round."""
    labels = points.groupby("round")["labels"].mean().round().astype(int)
    random_runs = points[points["strategy"] == PickedBy.RANDOM]
    random = random_runs.pivot(index="round", columns="seed", values="score")
    results = []
    for name, runs in points.groupby("strategy", sort=False):
        scores, is_random = runs.pivot(index="round", columns="seed", values="score"), name == PickedBy.RANDOM
        words = runs.reindex(columns=["round", "words"]).dropna().groupby("round")["words"].mean()
        curve = [
            SimulatedPoint(
                labels=int(labels[number]),
                score=_estimate(scores.loc[number], 0),
                gain=None if is_random else _estimate(scores.loc[number] - random.loc[number], -1),
                words=round(words[number]) if number in words else None,
            )
            for number in scores.index
        ]
        needed = labels_to_reach(labels, scores.mean(axis=1), random.mean(axis=1).max())
        by_words = None if is_random or words.empty else _gain_at_equal_words(runs, random_runs)
        area = _estimate(scores.apply(_area, labels=labels), 0)
        results.append(StrategyResult(str(name), curve, area, needed, by_words))
    return results


def compare_costs(runs: Mapping[str, list[FinishedRun]], target: float) -> list[StrategyCost]:
    """Summarise each strategy's `runs` to a target accuracy. All strategies have the same seeds, in order."""
    shares = {name: pd.Series([run.labels / run.items for run in own]) for name, own in runs.items()}
    return [
        StrategyCost(
            name=name,
            share=_estimate(shares[name], 0),
            saving=None if name == PickedBy.RANDOM else _estimate(shares[PickedBy.RANDOM] - shares[name], -1),
            accuracy=_estimate(pd.Series([run.accuracy for run in own]), 0),
            missed=sum(run.accuracy < target - 1e-9 for run in own),
            runs=own,
        )
        for name, own in runs.items()
    ]


def _gain_at_equal_words(own: pd.DataFrame, random: pd.DataFrame) -> Estimate | None:
    """Compare each seed's two curves at the number of words where the shorter one ends.

    Return None if the longer curve begins only after that.
    """
    gains = []
    for seed, run in own.groupby("seed"):
        both = (run, random[random["seed"] == seed])
        words = min(each["words"].max() for each in both)
        first, second = (
            np.interp(words, each["words"].astype(float), each["score"], left=np.nan) for each in both
        )
        gains.append(first - second)
    return None if np.isnan(gains).any() else _estimate(pd.Series(gains), -1)


def labels_to_reach(labels: "pd.Series[int]", scores: "pd.Series[float]", target: float) -> int | None:
    """Return the number of labels at which the interpolated curve first reaches the target."""
    reached = np.flatnonzero(scores.to_numpy() >= target)
    if not len(reached):
        return None
    around = slice(max(0, reached[0] - 1), reached[0] + 1)
    return round(np.interp(target, scores.iloc[around], labels.iloc[around]))


def _area(scores: "pd.Series[float]", labels: "pd.Series[int]") -> float:
    """Divide the area under the curve by its width, which gives the mean score along the curve."""
    width = labels.max() - labels.min()
    return float(np.trapezoid(scores, labels) / width if width else scores.mean())


def _estimate(by_seed: "pd.Series[float] | pd.DataFrame", lowest: float) -> Estimate:
    values = by_seed.to_numpy()
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None, None)
    reach = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5)
    return Estimate(mean, max(lowest, mean - reach), min(1.0, mean + reach))
