"""95% intervals for a score and for the gap between two, with the variance from the training sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alloop.tasks.metric import Scores

RESAMPLES = 1000


@dataclass(frozen=True)
class Variance:
    """An estimated variance."""

    value: float
    degrees: float  # the degrees of freedom, which say how precise the estimate is

    def __add__(self, other: "Variance") -> "Variance":
        """Add two independent variances. The degrees of freedom follow the Welch-Satterthwaite equation."""
        total = self.value + other.value
        spread = self.value**2 / self.degrees + other.value**2 / other.degrees
        return Variance(total, total**2 / spread if spread else self.degrees)

    @property
    def quantile(self) -> float:
        """The number of standard deviations on each side of a 95% interval, by Student's t."""
        return float(stdtrit(self.degrees, 0.975))


NO_VARIANCE = Variance(0.0, 1.0)


class Resampler:
    """Computes weighted means over the test items, and bootstraps them by resampling whole groups."""

    def __init__(
        self, groups: pd.Series, weights: Scores, seed: int, telling: int | None = None, unseen: float = 0.0
    ) -> None:
        """Draw the resamples.

        `telling` is the number of items that the score really depends on, if it is small. `unseen` is a
        further variance that resampling these items cannot show.
        """
        self._codes = pd.factorize(groups)[0]
        self._weights, drawn = weights, int(self._codes.max()) + 1
        self.groups = min(drawn, telling or drawn)
        self._unseen = Variance(unseen, self.groups) if unseen else NO_VARIANCE
        random = np.random.default_rng(seed)
        draws = (np.bincount(random.integers(drawn, size=drawn), minlength=drawn) for _ in range(RESAMPLES))
        self._draws = np.fromiter(draws, (np.float32, drawn), RESAMPLES)

    def mean(self, scores: Scores) -> float:
        return float(np.average(scores, weights=self._weights))

    def means(self, scores: Scores, weights: Scores | None = None) -> Scores:
        """Return the mean, followed by the mean in each resample. Every call uses the same resamples."""
        weights = self._weights if weights is None else weights
        totals = np.stack([np.bincount(self._codes, weights * part) for part in (scores, 1)], axis=1)
        drawn = np.vstack([totals.sum(0), self._draws @ totals.astype(np.float32)])
        return np.asarray(drawn[:, 0] / drawn[:, 1])

    def variance(self, scores: Scores) -> Variance:
        return Variance(float(np.var(self.means(scores)[1:], ddof=1)), max(1, self.groups - 1))

    def training_variance(self, halves: list[Scores]) -> Variance:
        """Estimate the variance from the training sample, given the scores of models on random halves of it.

        A statistic varies among half-samples about as much as the full sample's statistic does among new
        samples.
        """
        return Variance(float(np.var([self.mean(scores) for scores in halves], ddof=1)), len(halves) - 1)

    def score_interval(self, scores: Scores, training: Variance = NO_VARIANCE) -> tuple[float, float, float]:
        """Return the mean score and its interval, which includes any variance from the `training` sample.

        It is Wilson's interval at the effective sample size, so that a perfect score is not called certain.
        """
        mean, variance = self.mean(scores), self.variance(scores) + training + self._unseen
        size = mean * (1 - mean) / variance.value if variance.value > 1e-12 and 0 < mean < 1 else self.groups
        if self._unseen.value and not 0 < mean < 1:
            # Use the effective size of a score that is two unseen standard deviations away from 0 or 1.
            size = 1 / (1 / size + self._unseen.value**0.5 / 2)
        pull = variance.quantile**2 / size
        reach = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
        low, high = ((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return mean, float(np.clip(low, 0, mean)), float(np.clip(high, mean, 1))

    def gap_interval(self, first: Scores, second: Scores, training: Variance) -> tuple[float, float, float]:
        """Return the paired gap between two models and its interval. Each has the `training` variance."""
        # Two models that agree on a few items may still differ, so allow for one unseen disagreement.
        unseen = Variance(1 / self.groups**2, self.groups)
        variance = self.variance(first - second) + unseen + Variance(2 * training.value, training.degrees)
        gap, reach = self.mean(first - second), variance.quantile * variance.value**0.5
        return gap, max(-1.0, gap - reach), min(1.0, gap + reach)
