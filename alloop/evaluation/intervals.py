"""95% intervals for a score and for the gap between two, with the luck of the training draw included."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from alloop.tasks.metric import Scores

RESAMPLES = 1000


@dataclass(frozen=True)
class Variance:
    value: float
    degrees: float  # of freedom: how well it is itself known

    def __add__(self, other: "Variance") -> "Variance":
        """Welch and Satterthwaite's rule."""
        total = self.value + other.value
        doubt = self.value**2 / self.degrees + other.value**2 / other.degrees
        return Variance(total, total**2 / doubt if doubt else self.degrees)

    @property
    def quantile(self) -> float:
        return float(stdtrit(self.degrees, 0.975))


NO_VARIANCE = Variance(0.0, 1.0)


class Resampler:
    """Averages over the test items, and how those vary when whole groups are drawn again."""

    def __init__(
        self, groups: pd.Series, weights: Scores, seed: int, telling: int | None = None, unseen: float = 0.0
    ) -> None:
        """A score may rest on only a few `telling` items, and have a variance that is `unseen` in them."""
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
        """The mean, and after it the mean in each resample. The resamples are the same in every call."""
        weights = self._weights if weights is None else weights
        totals = np.stack([np.bincount(self._codes, weights * part) for part in (scores, 1)], axis=1)
        drawn = np.vstack([totals.sum(0), self._draws @ totals.astype(np.float32)])
        return np.asarray(drawn[:, 0] / drawn[:, 1])

    def variance(self, scores: Scores) -> Variance:
        return Variance(float(np.var(self.means(scores)[1:], ddof=1)), max(1, self.groups - 1))

    def draw_variance(self, halves: list[Scores]) -> Variance:
        """The luck of a training draw, from models fitted on random halves of it.

        A statistic varies among half-samples about as much as the full sample's does among fresh draws.
        """
        return Variance(float(np.var([self.mean(scores) for scores in halves], ddof=1)), len(halves) - 1)

    def score_interval(self, scores: Scores, luck: Variance = NO_VARIANCE) -> tuple[float, float, float]:
        """Wilson's interval at the effective sample size, so that a perfect score is not called certain."""
        mean, variance = self.mean(scores), self.variance(scores) + luck + self._unseen
        size = mean * (1 - mean) / variance.value if variance.value > 1e-12 and 0 < mean < 1 else self.groups
        if self._unseen.value and not 0 < mean < 1:
            size = 1 / (1 / size + self._unseen.value**0.5 / 2)  # as a score of two such errors would have
        pull = variance.quantile**2 / size
        reach = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
        low, high = ((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
        return mean, float(np.clip(low, 0, mean)), float(np.clip(high, mean, 1))

    def gap_interval(self, first: Scores, second: Scores, luck: Variance) -> tuple[float, float, float]:
        """Paired on the test items. Each arm has its own luck."""
        # Two models that agree on a few items may still differ: allow for one disagreement not seen.
        unseen = Variance(1 / self.groups**2, self.groups)
        variance = self.variance(first - second) + unseen + Variance(2 * luck.value, luck.degrees)
        gap, reach = self.mean(first - second), variance.quantile * variance.value**0.5
        return gap, max(-1.0, gap - reach), min(1.0, gap + reach)
