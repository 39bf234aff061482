"""Estimates each class's share, with a 95% interval, from labels, predictions and a random sample.

Labels count as they are. The other items count by the model's probabilities, plus the model's mean error on
the sample. That is prediction-powered inference (Angelopoulos et al., 2023). In shapes, N counts items, D
drawn items, U units that were drawn independently, and C classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alloop.tasks.metric import Scores

UNKNOWN = -1
Z = 1.96
SUMMED_AT_ONCE = 20_000
# These were chosen on other cuts of the data than those in docs/results-shares.md.
SLOPE_PRIOR = 3.0  # A class's slope leans on that of all classes, as if from so many items of the class.
STEEPEST = 1.5
IMAGINED = 0.7  # How much an imagined error counts. With no real one, that bounds the errors at 3 in n.
FADING = 2.0  # With this many real errors in its direction, it counts half as much.
OWN_ERROR_FROM = 15  # With this many drawn items, a group's share takes half of its own correction.
# Picks may err unlike other items of the same doubt, by about this many standard deviations of one error.
PICKS_DIFFER = 0.07
HEAVY = 0.1  # No sample can speak for a text whose copies make up this much of what is estimated.


@dataclass(frozen=True)
class Study:
    """What is known about each distinct item of a pool or a file."""

    known_NC: NDArray[np.int8]  # 1 if its label has the class, 0 if it does not, and otherwise `UNKNOWN`
    # The probabilities of a model that has not seen the item's label. They are 0 where none are needed.
    predicted_NC: NDArray[np.float32]
    # How far the sample speaks for the item. That is 1 for an unlabeled item that could have been drawn, and
    # 0 for any other unlabeled item, which the interval allows to have any class. A label that a person
    # chose to give after a draw can have more than 0, since that draw speaks for its item too.
    estimated_N: Scores
    weights_N: Scores  # for a drawn item, how many estimated items it stands for, and otherwise 0
    units_N: NDArray[np.intp]  # Items that were drawn together have the same number.
    has_one_class: bool  # whether an item has exactly one class, so that the shares add up to 1
    lost: float = 0.0  # the share of the drawn items that were removed, and could have had any class
    picked: float = 0.0  # the share of the items that the sample was drawn from that a model has picked since

    @cached_property
    def line(self) -> tuple[Scores, Scores]:
        """The intercept and the slope that best predict each class's labels from its probabilities.

        This is the power tuning of PPI++ (Angelopoulos, Duchi and Zrnic, 2023). A useless model gets a slope
        of 0, which leaves the plain estimate from the sample.
        """
        drawn, classes = self.weights_N > 0, self.known_NC.shape[1]
        labels_DC, probs_DC = self.known_NC[drawn], self.predicted_NC[drawn].astype(np.float64)
        if not (labels_DC != UNKNOWN).any():
            return np.zeros(classes), np.ones(classes)
        weights_D = self.weights_N[drawn]
        weights_DC = (weights_D * weights_D.sum() / (weights_D**2).sum())[:, None] * (labels_DC != UNKNOWN)
        size_C = weights_DC.sum(0).clip(1e-12)
        label_C, prob_C = ((weights_DC * each).sum(0) / size_C for each in (labels_DC, probs_DC))
        spread_C = (weights_DC * (probs_DC - prob_C) ** 2).sum(0)
        together_C = (weights_DC * (probs_DC - prob_C) * (labels_DC - label_C)).sum(0)
        overall = (together_C.sum() + 1) / (spread_C.sum() + 1)
        slope_C = ((together_C + SLOPE_PRIOR * overall) / (spread_C + SLOPE_PRIOR)).clip(0, STEEPEST)
        return label_C - slope_C * prob_C, slope_C

    def tuned(self, items: NDArray[np.intp]) -> Scores:
        """Return these items' probabilities, as the whole sample corrects them. They may pass 0 or 1."""
        intercept_C, slope_C = self.line
        return np.asarray(intercept_C + slope_C * self.predicted_NC[items])

    def extremes(self, items: NDArray[np.intp]) -> Scores:
        """Return the lowest and the highest of these items' tuned probabilities, as (2, C)."""
        (intercept_C, slope_C), predicted_NC = self.line, self.predicted_NC[items]
        return np.asarray(intercept_C + slope_C * np.stack([predicted_NC.min(0), predicted_NC.max(0)]))


class Estimated(NamedTuple):
    """Each class's share in one group of rows."""

    share_C: Scores
    low_C: Scores
    high_C: Scores
    drawn: int  # the answered items of the sample that the interval rests on


class _Sums(NamedTuple):
    """For each class, weighted sums over some items."""

    labeled: Scores  # the items whose label has the class
    unknown: Scores  # the items of which that is not known
    guessed: Scores  # the probabilities of those items
    predicted: Scores  # the probabilities of all the items
    variance: Scores  # the variances that those probabilities imply
    raw_variance: Scores  # the same for the model's own probabilities, which the sample has not tuned

    @classmethod
    def of(cls, study: Study, items: NDArray[np.intp], *weights_N: Scores) -> list["_Sums"]:
        """Return the sums for each of these weights. The items are read in chunks, to save memory."""
        weights_KN, sums = np.stack(weights_N), np.zeros((len(cls._fields), len(weights_N), 1))
        for start in range(0, len(items), SUMMED_AT_ONCE):
            part = slice(start, start + SUMMED_AT_ONCE)
            known_NC, tuned_NC = study.known_NC[items[part]], study.tuned(items[part])
            probs_NC, is_unknown_NC = tuned_NC.clip(0, 1), known_NC == UNKNOWN
            variances = (each - each**2 for each in (probs_NC, study.predicted_NC[items[part]]))
            terms = known_NC == 1, is_unknown_NC, probs_NC * is_unknown_NC, tuned_NC, *variances
            sums = sums + np.stack([weights_KN[:, part] @ each for each in terms])
        return [cls(*each) for each in sums.swapaxes(0, 1)]


def estimate_shares(study: Study, items: NDArray[np.intp], rows_N: Scores) -> Estimated:
    """Estimate the shares in a group that has so many rows of each of these items."""
    # The `rest` is what the sample speaks for. The `others` are the labels, and whatever it cannot speak for.
    rest_N = rows_N * study.estimated_N[items]
    rest_N[(rows_N > 1) & (rest_N > HEAVY * rest_N.sum())] = 0
    every, rest, others, squared = _Sums.of(study, items, rows_N, rest_N, rows_N - rest_N, rest_N**2)
    rows, size, least_C, most_C = rows_N.sum(), rest_N.sum(), every.labeled, every.labeled + every.unknown

    # A drawn item counts by its copies, but stands for no item with more copies than the rest has.
    weights_N = study.weights_N[items] * rows_N.clip(max=rows_N[rest_N > 0].max(initial=0))
    drawn, weights_D = items[weights_N > 0], weights_N[weights_N > 0]
    if not (answered := int((study.known_NC[drawn] != UNKNOWN).any(1).sum())):
        total_C = least_C + _within(study, every.guessed, every.unknown)
        return Estimated(total_C / rows, least_C / rows, most_C / rows, 0)

    errors = _Errors(study.known_NC[drawn], study.tuned(drawn), weights_D, study.units_N[drawn])
    # A sample with few errors by chance also tunes the model to be too sure, so its own variance counts half.
    # That is limited to the variance without a model, so that a bad one does no harm.
    mean_C = (rest.predicted / size).clip(0, 1)
    blend_C = (rest.variance + rest.raw_variance) / (2 * size)
    variance_C = np.maximum(rest.variance / size, np.minimum(blend_C, mean_C - mean_C**2))
    below_C, above_C = errors.bounds(
        study.extremes(items[rest_N > 0]),
        variance_C,
        squared.variance / size**2,
        (rest_N**2).sum() / size**2,
        (PICKS_DIFFER * study.picked) ** 2,
    )
    low_C = others.labeled + (1 - study.lost) * (rest.predicted + size * below_C)
    high_C = others.labeled + (1 - study.lost) * (rest.predicted + size * above_C)
    high_C += others.unknown + study.lost * size

    # A few items correct a group's share too wildly, so a small group leans on the whole sample's correction.
    own = answered / (answered + OWN_ERROR_FROM)
    total_C = others.labeled + others.guessed + rest.predicted + size * own * errors.mean_C
    total_C = least_C + _within(study, total_C - least_C, every.unknown)
    # The true counts are whole numbers, which matters once few items are left.
    low_C = np.minimum(np.floor(low_C).clip(least_C, most_C), total_C)
    high_C = np.maximum(np.ceil(high_C).clip(least_C, most_C), total_C)
    return Estimated(total_C / rows, low_C / rows, high_C / rows, answered)


def _within(study: Study, found_C: Scores, room_C: Scores) -> Scores:
    """Limit each class's count among the unlabeled rows to what those rows can hold."""
    found_C = found_C.clip(0, room_C)
    if not study.has_one_class:
        return found_C
    return np.asarray(room_C * (found_C / found_C.sum())) if found_C.any() else room_C / len(room_C)


class _Errors:
    """The model's errors on a group's drawn items. An error is the label minus the probability."""

    def __init__(
        self, known_DC: NDArray[np.int8], tuned_DC: Scores, weights_D: Scores, units_D: NDArray[np.intp]
    ) -> None:
        self._tuned_DC, self._weights_D = tuned_DC, weights_D / weights_D.sum()
        self._known_DC, self._units_D = known_DC, np.unique(units_D, return_inverse=True)[1]
        self.mean_C = self._weights_D @ np.where(known_DC == UNKNOWN, 0, known_DC - tuned_DC)

    def bounds(
        self,
        extremes_2C: Scores,
        variance_C: Scores,
        own_variance_C: Scores,
        concentration: float,
        drift: float,
    ) -> tuple[Scores, Scores]:
        """Bound the mean error on the rest from both sides.

        The arguments describe the rest: its lowest and highest probabilities, the variance that the model
        expects of one item's label and of their mean, and 1 over its effective size. `drift` is the
        variance of the difference that picks have made to its mean error, in units of one error's variance.

        A drawn item without a label counts as lacking a class for the lower bound, and as having it for the
        upper one, since people may leave one kind of item unanswered.
        """
        # The rest is finite, so its own mean error strays from that of all items like it.
        inflation = 1 + (concentration + drift) / (self._weights_D**2).sum()
        expected_C = variance_C * ((self._weights_D**2).sum() + drift) + own_variance_C
        lacks_DC, has_DC = self._known_DC != 1, self._known_DC != 0
        below_C = self._upper(lacks_DC, 1 - self._tuned_DC, 1 - extremes_2C[1], inflation, expected_C)
        return -below_C, self._upper(has_DC, self._tuned_DC, extremes_2C[0], inflation, expected_C)

    def _upper(
        self,
        has_DC: NDArray[np.bool_],
        tuned_DC: Scores,
        least_C: Scores,
        inflation: float,
        expected_C: Scores,
    ) -> Scores:
        """Return an upper bound on the mean error, which fails 2.5% of the time.

        A small sample often shows no error at all, and a normal interval then has no width. So the sample
        gets one imagined unit with the worst possible error, as in the bounds of Gaffke (2005) and of Fay and
        Feuer (1997). It fades as real errors show what it stands for.
        """
        errors_DC, weights_U = has_DC - tuned_DC, np.bincount(self._units_D, self._weights_D)
        errors_UC = np.zeros((len(weights_U), errors_DC.shape[1]))
        np.add.at(errors_UC, self._units_D, self._weights_D[:, None] * errors_DC)
        errors_UC /= weights_U[:, None]

        # The imagined unit weighs as much as the drawn units in which such an error could hide.
        could_UC = np.zeros_like(errors_UC)
        np.add.at(could_UC, self._units_D, self._weights_D[:, None] * (1 - tuned_DC).clip(0, 1))
        usual = (weights_U**2).sum()
        weight_C = (weights_U @ could_UC + usual**2) / (could_UC.sum(0) + usual)
        seen_C = ((weights_U[:, None] * (errors_UC - weights_U @ errors_UC).clip(0)) ** 2).sum(
            0
        ) / weight_C**2
        imagined_C = IMAGINED * FADING / (FADING + seen_C)

        total_C = 1 + imagined_C * weight_C
        mean_C = (weights_U @ errors_UC + imagined_C * weight_C * (1 - least_C)) / total_C
        terms_UC = weights_U[:, None] * (errors_UC - mean_C) / total_C
        term_C = weight_C * (1 - least_C - mean_C) / total_C
        variance_C = (terms_UC**2).sum(0) + imagined_C * term_C**2
        skew_C = 2 * ((terms_UC**3).sum(0) + imagined_C * term_C**3) / variance_C.clip(1e-30) ** 1.5
        # A sample with few errors by chance is also far off, so the model's own variance is a floor.
        variance_C = np.maximum(inflation * variance_C, expected_C)
        return np.asarray(mean_C + variance_C**0.5 * _gamma_quantile(skew_C))


def _gamma_quantile(skew_C: Scores) -> Scores:
    """Return the 97.5% quantile of a standardised gamma distribution, as Wilson and Hilferty (1931) do."""
    step_C = Z / 6 - skew_C / 36
    return np.asarray(2 * step_C * (3 + 3 * skew_C * step_C + (skew_C * step_C) ** 2))
