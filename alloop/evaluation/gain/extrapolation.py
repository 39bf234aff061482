"""The gain over random at a size that no random model has reached. See docs/curve.md."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import expit, logit

from alloop.evaluation.intervals import Resampler, Variance
from alloop.results import GainEstimate
from alloop.tasks.metric import Scores

LEAST_ERROR = 1e-3
STEEPEST = 1.25  # the odds of an error are never taken to fall with a higher power of the labels
# Curves flatten once most answers are right. By the error, the share of the power that goes on past it:
POWER_KEPT = {0.3: 0.65, 0.75: 1.0}
DRIFT = 0.12  # the standard deviation of the projected rise, as a share of it, for each e-fold of labels
SLOWEST = 0.2  # however flat the curve looks, the doubt is that of one whose log odds rise at this rate
FURTHEST_MATCH = 5  # times the user's own labels: past this, no count of random's labels is given


@dataclass(frozen=True)
class Sizes:
    """Counts of labels, without the `start` that every model has."""

    small: float
    large: float
    today: int
    start: int = 0  # worth anything from no random labels to as many


@dataclass(frozen=True)
class PowerLaw:
    """The odds of an error as a power of labels + `offset`, through two errors, and gentler beyond them.

    Odds, since an error near 1 has no room to fall at first. Arrays are as from `Resampler.means`.
    """

    sizes: Sizes
    small_error: Scores
    large_error: Scores
    offset: float

    @property
    def exponent(self) -> Scores:
        fall = logit(self.small_error) - logit(self.large_error)
        fall = np.clip(fall, 0, STEEPEST * np.log(self.sizes.large / self.sizes.small))
        return np.asarray(fall / -self.reach(self.sizes.small))

    @property
    def kept(self) -> Scores:
        return np.interp(self.large_error, list(POWER_KEPT), list(POWER_KEPT.values()))

    def reach(self, labels: float) -> float:
        """How far past the large models these labels are, in e-folds."""
        return float(np.log((labels + self.offset) / (self.sizes.large + self.offset)))

    def error_at(self, labels: float) -> Scores:
        reach = self.reach(labels)
        fall = self.exponent * np.minimum(reach, self.kept * reach)
        return np.asarray(expit(logit(self.large_error) - fall))

    def labels_for(self, error: float) -> Scores:
        reach = (logit(self.large_error) - logit(error)) / self.exponent
        growth = np.exp(np.maximum(reach, reach / self.kept))
        return np.asarray((self.sizes.large + self.offset) * growth - self.offset)


def estimate_gain(
    active: Scores, large: Scores, small: Scores, sizes: Sizes, test_weights: Scores, resampler: Resampler
) -> GainEstimate:
    """From scores on the resampler's items, of which the test items come first.

    `active` has only the test items'. `small` is (models, items), with NaN where a model saw the item.
    """
    tested = len(active)
    active = np.pad(active, (0, len(large) - tested))
    # The user's model cannot be scored on control items: its picks were made with those labels known. But
    # random's scores there show whether the test items were an easy or a hard draw.
    easiness = resampler.means(large, test_weights) - resampler.means(large)
    score = resampler.means(active, test_weights) - _slope(active[:tested], large[:tested]) * easiness

    def error(scores: Scores) -> Scores:
        return np.clip(1 - resampler.means(scores), LEAST_ERROR, 1 - LEAST_ERROR)

    curve = PowerLaw(sizes, error(np.nanmean(small, 0)), error(large), offset=sizes.start / 2)
    gains = score - (1 - curve.error_at(sizes.today))

    # Two models that agree on a few items may still differ: allow for one disagreement not seen.
    test_luck = float(np.var(gains[1:], ddof=1)) + 1 / min(tested, resampler.groups) ** 2
    variance = Variance(test_luck + _draw_luck(small) + _shape_doubt(curve), resampler.groups - 1)
    gain, reach = float(np.clip(gains[0], -1, 1)), variance.quantile * variance.value**0.5
    return GainEstimate(
        labels=sizes.start + sizes.today,
        gain=gain,
        low=max(-1.0, gain - reach),
        high=min(1.0, gain + reach),
        random_labels=_labels_to_match(curve, 1 - float(score[0])),
    )


def _slope(scores: Scores, by: Scores) -> float:
    return float(np.mean(scores * (by - by.mean())) / by.var()) if by.var() > 1e-9 else 0.0


def _draw_luck(small: Scores) -> float:
    """The variance that comes from which labels were drawn, told by models on separate parts of them."""
    excess = []
    for first, second in combinations(small, 2):
        gaps = (first - second)[~np.isnan(first - second)]
        excess.append((gaps.mean() ** 2 - gaps.var() / len(gaps)) / 2)  # less what the items' luck explains
    return max(0.0, float(np.mean(excess))) / len(small)


def _shape_doubt(curve: PowerLaw) -> float:
    """The variance that comes from the curve being no exact power law, and its offset not being known."""
    sizes, error = curve.sizes, curve.large_error[0]
    reach = max(0.0, curve.reach(sizes.today))
    rise = max(error - curve.error_at(sizes.today)[0], SLOWEST * error * (1 - error) * reach)
    least, most = (replace(curve, offset=offset).error_at(sizes.today)[0] for offset in (0, sizes.start))
    return float((DRIFT * reach * rise) ** 2 + ((least - most) / 2) ** 2)


def _labels_to_match(curve: PowerLaw, error: float) -> int | None:
    sizes = curve.sizes
    if not curve.error_at(FURTHEST_MATCH * sizes.today)[0] < error < curve.error_at(sizes.small)[0]:
        return None
    measured = replace(curve, small_error=curve.small_error[:1], large_error=curve.large_error[:1])
    return sizes.start + round(float(measured.labels_for(error)[0]))
