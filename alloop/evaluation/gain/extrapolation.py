"""Extrapolates the random arm, to estimate the gain at the user's number of labels and the labels saved.

docs/curve.md describes the method, and docs/results-gain.md measures it. The constants were chosen in other
campaigns than the ones measured there.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, stdtrit

from alloop.evaluation.intervals import Resampler
from alloop.results import GainEstimate
from alloop.tasks.metric import Scores

Labels = NDArray[np.int_]  # several numbers of labels

LEAST_ERROR = 1e-3
# The odds of an error fall as a power of the number of labels. This is the exponent's prior, across data
# sets: its mean and its standard deviation.
USUAL_EXPONENT, EXPONENT_SPREAD = 0.5, 0.3
STEEPEST = 1.25  # the highest exponent that is allowed
# Curves flatten once most answers are right. This maps an error rate to the share of the exponent that is
# left after the labels have grown by a factor of e, which is called an e-fold here.
POWER_KEPT = {0.15: 0.45, 0.45: 0.9}
NAME_WORTH = 2.5  # the most labels that a class's name is assumed to be worth
DRIFT = 0.2  # the standard deviation of the projected rise, as a share of that rise, for each e-fold
SLOWEST = 0.2  # Even a flat curve gets the variance of one whose log odds rise this much in each e-fold.
CROSS_FITTED = 1.3  # The items also train the models, so the variance is this many times the bootstrap's.
FURTHEST_MATCH = 5  # Past this many times the user's labels, the range of labels saved has no upper end.
MATCHES_TRIED = 150  # how many numbers of labels are tried, evenly spaced on a log scale


@dataclass(frozen=True)
class Sizes:
    """The numbers that the extrapolation needs. The first five do not count the `start`."""

    first: int  # the labels of the smallest random model
    small: float  # the mean labels of the small random models
    large: float  # the mean labels of the large random models
    today: int  # the labels of the user's model
    pool: int  # the most labels that a random campaign could draw
    start: int = 0  # the labels that every model has. Each is worth between 0 and 1 random labels
    classes: int = 0  # the number of classes, whose names may teach a model before any label does
    test_labels: int = 0  # the test labels from the pool, which a random campaign could train on instead


@dataclass(frozen=True)
class RandomScores:
    """Each item's score under the models on random labels. NaN marks an item that a model trained on."""

    first: Scores  # from a model on a handful of labels
    small: Scores  # (models, items)
    large: Scores


@dataclass(frozen=True)
class PowerLaw:
    """The random arm's curve, on which the odds of an error are a power of labels + `offset`.

    The curve flattens beyond the size of the large models. It uses odds because an error rate near 1 falls
    only slowly at first. Each array holds a value and then its resamples, as `Resampler.means` returns them.
    """

    sizes: Sizes
    small_error: Scores
    large_error: Scores
    offset: float  # the number of random labels that the start and the classes' names are worth

    @cached_property
    def measured_exponent(self) -> Scores:
        return np.asarray(
            (logit(self.small_error) - logit(self.large_error)) / -self.distance(self.sizes.small)
        )

    @cached_property
    def trust(self) -> float:
        """The weight of the measured exponent against the prior. A noisier measurement gets less."""
        return EXPONENT_SPREAD**2 / (EXPONENT_SPREAD**2 + float(np.var(self.measured_exponent[1:])))

    @cached_property
    def exponent(self) -> Scores:
        trust = self.trust
        return np.clip(trust * self.measured_exponent + (1 - trust) * USUAL_EXPONENT, 0, STEEPEST)

    @cached_property
    def kept(self) -> Scores:
        """The share of the exponent that applies beyond the large models. It falls with the distance."""
        distance = (self.distance(self.sizes.today) - self.distance(self.sizes.small)) / 2
        per_e_fold = np.interp(self.large_error, list(POWER_KEPT), list(POWER_KEPT.values()))
        return np.asarray(per_e_fold**distance)

    def distance(self, labels: ArrayLike) -> Scores:
        """Return how far these numbers of labels lie beyond the large models, in e-folds."""
        return np.asarray(np.log(np.add(labels, self.offset) / (self.sizes.large + self.offset)))

    def error_at(self, labels: Labels, steeper: float = 0.0) -> Scores:
        """Return a row of error rates for each number of labels. `steeper` is added to the exponent."""
        distance = self.distance(labels)[:, None]
        fall = (self.exponent + steeper) * np.minimum(distance, self.kept * distance)
        return np.asarray(expit(logit(self.large_error) - fall))

    def shape_variance(self, labels: Labels) -> Scores:
        """Return the variance from not knowing the curve's shape, which resampling does not show."""
        error, expected = self.large_error[0], self.error_at(labels)[:, 0]
        distance = self.distance(labels).clip(0)
        rise = np.maximum(error - expected, SLOWEST * error * (1 - error) * distance)
        unusual = self.error_at(labels, steeper=(1 - self.trust) * EXPONENT_SPREAD)[:, 0] - expected
        # The start may be worth from none to all of its labels, and the names 50% more or less than assumed.
        offsets = (self.offset + side * (self.offset + self.sizes.start / 2) / 2 for side in (-1, 1))
        least, most = (replace(self, offset=offset).error_at(labels)[:, 0] for offset in offsets)
        return np.asarray((DRIFT * distance * rise) ** 2 + unusual**2 + ((least - most) / 2) ** 2)


def estimate_gain(
    active: Scores,
    random: RandomScores,
    sizes: Sizes,
    test_weights: Scores,
    resampler: Resampler,
    gap_kept: float = 1.0,
) -> GainEstimate:
    """Estimate the gain of the user's model over random picks, and the range of labels saved.

    The `random` scores cover all of the resampler's items, with the test items first. The `active` scores
    cover only the test items. `gap_kept` is the share of a real gap that remains visible in such scores.
    """
    tested, large = len(active), random.large
    active = np.pad(active, (0, len(large) - tested))
    # The user's model cannot be scored on control items, since its picks were made with those labels known.
    # But the random models' scores on them show whether the test items were an easy or a hard sample.
    easiness = resampler.means(large, test_weights) - resampler.means(large)
    score = resampler.means(active, test_weights) - _slope(active[:tested], large[:tested]) * easiness

    curve = _random_curve(random, sizes, resampler)
    # The training sample adds variance, both for the random labels at hand and for a random campaign.
    variance = _training_variance(random.small) * (1 / len(random.small) + sizes.small / sizes.today)
    # Two models that agree on a few items may still differ, so allow for one unseen disagreement.
    variance += 1 / min(tested, resampler.groups) ** 2

    # Compute the user's lead over random campaigns of many sizes. At the user's own size, it is the gain.
    furthest = min(FURTHEST_MATCH * sizes.today, sizes.pool)
    tried = np.union1d(np.geomspace(sizes.small, furthest, MATCHES_TRIED).round(), sizes.today).astype(int)
    leads = score - (1 - curve.error_at(tried))
    variances = CROSS_FITTED * np.var(leads[:, 1:], axis=1, ddof=1) + variance + curve.shape_variance(tried)
    margins = stdtrit(resampler.groups - 1, 0.975) * variances**0.5
    intervals = np.clip((leads[:, :1] + np.outer(margins, [0, -1, 1])) / gap_kept, -1, 1)

    gain, low, high = intervals[tried.searchsorted(sizes.today)].tolist()
    fewest, likeliest, most = _labels_to_match(tried, intervals)
    spent = sizes.today + sizes.test_labels
    return GainEstimate(
        labels=sizes.start + sizes.today,
        gain=gain,
        low=low,
        high=high,
        random_labels=sizes.start + likeliest if likeliest and low > 0 else None,
        test_labels=sizes.test_labels,
        saved_low=fewest - spent,
        saved_high=None if most is None else most - spent,
    )


def _random_curve(random: RandomScores, sizes: Sizes, resampler: Resampler) -> PowerLaw:
    small, large = (
        np.clip(1 - resampler.means(scores), LEAST_ERROR, 1 - LEAST_ERROR)
        for scores in (np.nanmean(random.small, 0), random.large)
    )
    first = float(np.clip(1 - np.nanmean(random.first), LEAST_ERROR, 1 - LEAST_ERROR))
    return PowerLaw(sizes, small, large, offset=sizes.start / 2 + _worth_of_names(first, large[0], sizes))


def _worth_of_names(first_error: float, large_error: float, sizes: Sizes) -> float:
    """Estimate how many random labels the classes' names are worth.

    A model that learns from informative names starts well, and its first labels add little. Its curve then
    looks flat, and steepens later. The result is the offset at which a usual curve passes through both
    errors.
    """
    growth = float(np.exp((logit(first_error) - logit(large_error)) / USUAL_EXPONENT))
    worth = (sizes.large - growth * sizes.first) / (growth - 1) if growth > 1 else np.inf
    return float(np.clip(worth - sizes.start, 0, NAME_WORTH * sizes.classes))


def _slope(scores: Scores, by: Scores) -> float:
    return float(np.mean(scores * (by - by.mean())) / by.var()) if by.var() > 1e-9 else 0.0


def _training_variance(small: Scores) -> float:
    """Estimate the variance in a small model's score that comes from its training sample."""
    excess = []
    for first, second in combinations(small, 2):
        gaps = (first - second)[~np.isnan(first - second)]
        # Subtract the part of the squared gap that the items' sampling noise explains.
        excess.append((gaps.mean() ** 2 - gaps.var() / len(gaps)) / 2)
    return max(0.0, float(np.mean(excess)))


def _labels_to_match(tried: Labels, leads: Scores) -> tuple[int, int | None, int | None]:
    """Return the fewest, the likeliest and the most labels with which random picks reach the user's score.

    `leads` has the user's lead and its interval for each number of labels that was `tried`. The range holds
    every number whose interval includes 0. None means more labels than were tried.
    """
    value, low, high = leads.T
    # Random picks are clearly behind before the first interval that includes 0, and ahead after the last.
    not_behind, not_ahead = np.flatnonzero(low <= 0), np.flatnonzero(high >= 0)
    first = not_behind[0] if len(not_behind) else len(tried)
    last = not_ahead[-1] if len(not_ahead) else -1
    return (
        int(tried[first - 1]) if first else 0,
        int(tried[np.argmax(value <= 0)]) if value[-1] <= 0 else None,
        int(tried[last + 1]) if last + 1 < len(tried) else None,
    )
