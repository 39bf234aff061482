"""Finds thresholds for routing, with finite-sample guarantees. See docs/routing.md."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betaincinv, gammaln

NOTHING, EVERYTHING = -math.inf, math.inf  # the thresholds at which no item and every item is automatic
# A sequence of tests starts where this many errors are allowed, so that one wrong label cannot end it.
STARTS = (2, 8, 32, 128)
SUREST = -1e300  # the score of a lost item, which makes it count against every threshold
LOWEST_TARGET = 0.5
SMALLEST_COVERAGE = 0.1  # A smaller share of the test set is too little to extrapolate from.


@dataclass(frozen=True)
class Calibration:
    """The scores of independent test items, surest first, and whether the model is wrong on each.

    An item is automatic if its score is at most the threshold.
    """

    scores: NDArray[np.float64]
    wrong: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: NDArray[np.float64], right: NDArray[np.bool_], lost: int = 0) -> "Calibration":
        """Sort the items. Those that were drawn and then `lost` count as the worst case: sure and wrong."""
        scores, right = np.append(scores, np.full(lost, SUREST)), np.append(right, np.zeros(lost, bool))
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], ~right[order])

    def __len__(self) -> int:
        return len(self.scores)

    def resized(self, size: int) -> "Calibration":
        """Return a sample of this `size` that has its mistakes at the same rate at every score."""
        picks = np.arange(size) * len(self) // size
        return Calibration(self.scores[picks], self.wrong[picks])

    def tally(self, threshold: float) -> tuple[int, int]:
        """Count the items that are automatic at this threshold, and the wrong ones among them."""
        kept = int(np.searchsorted(self.scores, threshold, side="right"))
        return kept, int(self.wrong[:kept].sum())

    def threshold(self, target: float, confidence: float) -> float:
        """Return the highest threshold at which the automatic items' accuracy is certified.

        Exact binomial tests run from small coverage to large, and the significance level is shared among a
        few starting points. A test that passes hands its level on, and one that fails loses it. This is known
        as the fallback procedure.
        """
        sizes = _test_sizes(len(self), target, confidence)
        # The starts move up by the number of lost items, or else three of those would end the sequence.
        allowed = [errors + self.tally(SUREST)[0] for errors in STARTS]
        starts = [e for e in allowed if e < len(sizes) and sizes[e] <= len(self) / 2]
        starts = starts or [min(allowed[0], len(sizes) - 1)]
        best, level = NOTHING, 0.0
        for step, size in enumerate(sizes):
            level += (1 - confidence) * (step in starts) / len(starts)
            threshold = EVERYTHING if size == len(self) else float(self.scores[size - 1])
            kept, errors = self.tally(threshold)
            if level and bdtr(errors, kept, 1 - target) <= level:
                best = threshold
            else:
                level = 0.0
        return best

    def lowest_accuracy(self, threshold: float, confidence: float) -> float:
        """Return the Clopper-Pearson lower bound, for a threshold that was chosen without the test labels."""
        kept, errors = self.tally(threshold)
        return float(betaincinv(kept - errors, errors + 1, 1 - confidence)) if kept > errors else 0.0

    def most_errors(self, errors: int, others: int, confidence: float) -> int:
        """Bound the mistakes among `others` items from the same distribution as these.

        The bound is for any threshold that lets at most `errors` of this sample's mistakes through.
        """
        return bisect_left(
            range(others), True, key=lambda most: _bounds(len(self), errors, others, most, confidence)
        )

    def finishing_threshold(self, allowed: float, others: int, confidence: float) -> float:
        """Return the highest threshold that leaves at most `allowed` wrong labels among `others` items.

        That number only grows with the threshold, so trying many thresholds needs no correction.
        """
        limits = range(len(self) + 1)
        errors = (
            bisect_left(limits, True, key=lambda e: not _bounds(len(self), e, others, allowed, confidence))
            - 1
        )
        mistakes = self.scores[self.wrong]
        if errors < 0:
            return NOTHING
        return float(np.nextafter(mistakes[errors], NOTHING)) if errors < len(mistakes) else EVERYTHING

    def useful_threshold(self, limit: float) -> float:
        """Return the threshold, up to `limit`, at which right answers outnumber wrong ones by the most."""
        leads = np.cumsum([0, *np.where(self.wrong[: self.tally(limit)[0]], -1, 1)])
        kept = int(np.flatnonzero(leads == leads.max())[-1])
        if not leads[kept]:
            return NOTHING
        return limit if kept == len(leads) - 1 else float(np.nextafter(self.scores[kept], NOTHING))

    def items_needed(self, target: float, confidence: float) -> int | None:
        """Estimate how large a test set like this one would have to be to pass. None means no size would."""
        kept = np.arange(1, len(self) + 1)
        rates = np.cumsum(self.wrong) / kept
        usable = kept >= SMALLEST_COVERAGE * len(self)
        for growth in 1.2 ** np.arange(1, 60):
            sizes = np.floor(growth * kept).astype(np.int64)
            # Allow for a few more errors than were seen, as the first test of a sequence does.
            chances = bdtr(np.minimum(np.floor(rates * sizes) + STARTS[0], sizes), sizes, 1 - target)
            if (usable & (chances <= 1 - confidence)).any():
                return math.ceil(float(growth) * len(self))
        return None

    def items_to_finish(self, allowed: float, others: int, confidence: float, *, apart: bool) -> int | None:
        """Do what `items_needed` does, for a threshold that leaves `allowed` wrong labels among `others`.

        Further items are drawn from those `others`, unless the sample is `apart` from them.
        """
        useful = np.flatnonzero(np.cumsum(np.where(self.wrong, -1, 1)) > 0)
        if not len(useful):
            return None
        for growth in 1.2 ** np.arange(1, 60):
            size = math.ceil(float(growth) * len(self))
            left = others if apart else max(0, len(self) + others - size)
            errors = math.floor(growth * self.wrong[: useful[0]].sum()) + STARTS[0]
            if _bounds(size, errors, left, allowed, confidence):
                return size if apart else min(size, len(self) + others)
        return None


def level_of(confidence: float, share: float) -> float:
    """Return the confidence level at which a test runs only this `share` of the risk of a promise."""
    return 1 - share * (1 - confidence)


def lower_targets(below: float) -> list[float]:
    """List the targets to try after this one has failed: the whole percentages under it, down to 50%."""
    highest = math.ceil(100 * below - 1e-9) - 1
    return [percent / 100 for percent in range(highest, round(100 * LOWEST_TARGET) - 1, -1)]


def _bounds(size: int, errors: int, others: int, most: float, confidence: float) -> bool:
    """Say whether `errors` in a sample of this `size` show that `others` items have at `most` so many.

    With more than that, there would be at least `errors + most + 1` mistakes in all, and the sample's part of
    those is hypergeometric. This equals the beta-binomial bound, and is quick for a pool of any size.
    """
    if most >= others or errors >= size:
        return most >= others
    mistakes, seen = errors + math.floor(most) + 1, np.arange(errors + 1)
    seen = seen[mistakes - seen <= others]
    ways = _log_choose(size, seen) + _log_choose(others, mistakes - seen)
    return bool(np.exp(ways - _log_choose(size + others, mistakes)).sum() <= 1 - confidence)


def _log_choose(items: int, chosen: int | NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(gammaln(items + 1) - gammaln(chosen + 1) - gammaln(items - chosen + 1))


def _test_sizes(items: int, target: float, confidence: float) -> list[int]:
    """List the fewest items that pass with 0, 1, 2… errors, and then the size of the whole sample.

    Testing at the sizes in between would gain nothing.
    """
    sizes: list[int] = []
    for size in range(1, items):
        if bdtr(len(sizes), size, 1 - target) <= 1 - confidence:
            sizes.append(size)
    return [*sizes, items] if items else []
