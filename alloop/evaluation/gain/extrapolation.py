"""The gain over random at a size that no random model has reached, and the labels that it saved.

docs/curve.md describes the method, and docs/results-gain.md measures it. The constants were chosen in
other campaigns than the ones measured there.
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

Labels = NDArray[np.int_]  # several counts of labels

LEAST_ERROR = 1e-3
# The odds of an error fall as a power of the labels. Across data sets, that exponent is about:
USUAL_EXPONENT, EXPONENT_SPREAD = 0.5, 0.3
STEEPEST = 1.25  # no exponent is taken to be higher
# Curves flatten once most answers are right. By the error, the share of the exponent left an e-fold later:
POWER_KEPT = {0.15: 0.45, 0.45: 0.9}
NAME_WORTH = 2.5  # the most labels that a class's name is taken to be worth
DRIFT = 0.2  # the standard deviation of the projected rise, as a share of it, for each e-fold of labels
SLOWEST = 0.2  # however flat the curve looks, the doubt is that of one whose log odds rise at this rate
CROSS_FITTED = 1.3  # the items also train the models, so scores vary this much more than resampling shows
FURTHEST_MATCH = 5  # times the user's own labels: past this, the range of labels saved has no upper end
MATCHES_TRIED = 150  # label counts, evenly spaced on a log scale


@dataclass(frozen=True)
class Sizes:
    """Counts of training labels, without the `start` that every model has, and what else bounds the curve."""

    first: int
    small: float
    large: float
    today: int
    pool: int  # the most that a random campaign could draw
    start: int = 0  # worth anything from no random labels to as many
    classes: int = 0  # whose names may teach a model before any label does
    test_labels: int = 0  # that the pool gave for measuring, and that a random campaign could train on


@dataclass(frozen=True)
class RandomScores:
    """How models on random labels did on the resampler's items. NaN marks an item that a model saw."""

    first: Scores  # of a model on a handful of labels
    small: Scores  # (models, items)
    large: Scores


@dataclass(frozen=True)
class PowerLaw:
    """The odds of an error as a power of labels + `offset`, and gentler beyond the large models.

    Odds, since an error near 1 has no room to fall at first. Arrays are as from `Resampler.means`.
    """

    sizes: Sizes
    small_error: Scores
    large_error: Scores
    offset: float  # the random labels that the given labels and the classes' names are worth

    @cached_property
    def measured_exponent(self) -> Scores:
        return np.asarray((logit(self.small_error) - logit(self.large_error)) / -self.reach(self.sizes.small))

    @cached_property
    def trust(self) -> float:
        """The weight of the measured exponent against the usual one, which is less the noisier it is."""
        return EXPONENT_SPREAD**2 / (EXPONENT_SPREAD**2 + float(np.var(self.measured_exponent[1:])))

    @cached_property
    def exponent(self) -> Scores:
        trust = self.trust
        return np.clip(trust * self.measured_exponent + (1 - trust) * USUAL_EXPONENT, 0, STEEPEST)

    @cached_property
    def kept(self) -> Scores:
        """The share of the exponent that goes on. It falls with the distance from where that was measured."""
        distance = (self.reach(self.sizes.today) - self.reach(self.sizes.small)) / 2
        return np.asarray(
            np.interp(self.large_error, list(POWER_KEPT), list(POWER_KEPT.values())) ** distance
        )

    def reach(self, labels: ArrayLike) -> Scores:
        """How far past the large models these labels are, in e-folds."""
        return np.asarray(np.log(np.add(labels, self.offset) / (self.sizes.large + self.offset)))

    def error_at(self, labels: Labels, steeper: float = 0.0) -> Scores:
        """A row for each count of labels."""
        reach = self.reach(labels)[:, None]
        fall = (self.exponent + steeper) * np.minimum(reach, self.kept * reach)
        return np.asarray(expit(logit(self.large_error) - fall))

    def doubt(self, labels: Labels) -> Scores:
        """The variance at these labels that comes from the curve's shape, which resampling does not show."""
        error, expected = self.large_error[0], self.error_at(labels)[:, 0]
        reach = self.reach(labels).clip(0)
        rise = np.maximum(error - expected, SLOWEST * error * (1 - error) * reach)
        unusual = self.error_at(labels, steeper=(1 - self.trust) * EXPONENT_SPREAD)[:, 0] - expected
        # The given labels may be worth none or all of their number, and the names half more or less.
        offsets = (self.offset + side * (self.offset + self.sizes.start / 2) / 2 for side in (-1, 1))
        least, most = (replace(self, offset=offset).error_at(labels)[:, 0] for offset in offsets)
        return np.asarray((DRIFT * reach * rise) ** 2 + unusual**2 + ((least - most) / 2) ** 2)


def estimate_gain(
    active: Scores,
    random: RandomScores,
    sizes: Sizes,
    test_weights: Scores,
    resampler: Resampler,
    gap_kept: float = 1.0,
) -> GainEstimate:
    """From scores on the resampler's items, of which the test items come first.

    `active` has only the test items'. `gap_kept` is the share of a real gap that such scores show.
    """
    tested, large = len(active), random.large
    active = np.pad(active, (0, len(large) - tested))
    # The user's model cannot be scored on control items: its picks were made with those labels known. But
    # random's scores there show whether the test items were an easy or a hard draw.
    easiness = resampler.means(large, test_weights) - resampler.means(large)
    score = resampler.means(active, test_weights) - _slope(active[:tested], large[:tested]) * easiness

    curve = _random_curve(random, sizes, resampler)
    # The random labels at hand were a lucky or an unlucky draw, and so would a random campaign's be.
    luck = _draw_luck(random.small) * (1 / len(random.small) + sizes.small / sizes.today)
    # Two models that agree on a few items may still differ: allow for one disagreement not seen.
    luck += 1 / min(tested, resampler.groups) ** 2

    # The user's lead over random campaigns of many sizes. At the user's own size, that is the gain.
    furthest = min(FURTHEST_MATCH * sizes.today, sizes.pool)
    tried = np.union1d(np.geomspace(sizes.small, furthest, MATCHES_TRIED).round(), sizes.today).astype(int)
    leads = score - (1 - curve.error_at(tried))
    variances = CROSS_FITTED * np.var(leads[:, 1:], axis=1, ddof=1) + luck + curve.doubt(tried)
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
    """The random labels that the classes' names are worth.

    A model that learns from telling names starts well, and its first labels add little. Its curve then looks
    flat, and steepens later. This is the offset at which a usual curve passes through both errors.
    """
    growth = float(np.exp((logit(first_error) - logit(large_error)) / USUAL_EXPONENT))
    worth = (sizes.large - growth * sizes.first) / (growth - 1) if growth > 1 else np.inf
    return float(np.clip(worth - sizes.start, 0, NAME_WORTH * sizes.classes))


def _slope(scores: Scores, by: Scores) -> float:
    return float(np.mean(scores * (by - by.mean())) / by.var()) if by.var() > 1e-9 else 0.0


def _draw_luck(small: Scores) -> float:
    """The variance in a small model's score that comes from which labels it drew."""
    excess = []
    for first, second in combinations(small, 2):
        gaps = (first - second)[~np.isnan(first - second)]
        excess.append((gaps.mean() ** 2 - gaps.var() / len(gaps)) / 2)  # less what the items' luck explains
    return max(0.0, float(np.mean(excess)))


def _labels_to_match(tried: Labels, leads: Scores) -> tuple[int, int | None, int | None]:
    """The fewest, the likeliest and the most labels with which random picks reach the user's score.

    `leads` has the user's lead and its interval for each count that was `tried`. The range holds every
    count whose interval includes 0. None stands for a count beyond them all.
    """
    value, low, high = leads.T
    # Random picks are surely behind up to the first count that is in doubt, and surely ahead after the last.
    in_doubt, not_ahead = np.flatnonzero(low <= 0), np.flatnonzero(high >= 0)
    first = in_doubt[0] if len(in_doubt) else len(tried)
    last = not_ahead[-1] if len(not_ahead) else -1
    return (
        int(tried[first - 1]) if first else 0,
        int(tried[np.argmax(value <= 0)]) if value[-1] <= 0 else None,
        int(tried[last + 1]) if last + 1 < len(tried) else None,
    )
