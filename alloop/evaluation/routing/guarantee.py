"""Thresholds for routing, with finite-sample guarantees. See docs/routing.md."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betaincinv

NOTHING, EVERYTHING = -math.inf, math.inf  # as thresholds
# A sequence of tests starts where this many errors are allowed, so that one wrong label cannot end it.
STARTS = (2, 8, 32, 128)
SUREST = -1e300  # the score of an item that is lost, so that it counts against every threshold
LOWEST_TARGET = 0.5
SMALLEST_COVERAGE = 0.1  # below this, a test set's best items are too few to foresee anything from


@dataclass(frozen=True)
class Calibration:
    """Independent test items, surest first. An item is automatic if its score is at most the threshold."""

    scores: NDArray[np.float64]
    wrong: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: NDArray[np.float64], right: NDArray[np.bool_], lost: int = 0) -> "Calibration":
        """Items that were drawn and `lost` are taken for the worst that they could be: sure, and wrong."""
        scores, right = np.append(scores, np.full(lost, SUREST)), np.append(right, np.zeros(lost, bool))
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], ~right[order])

    def __len__(self) -> int:
        return len(self.scores)

    def tally(self, threshold: float) -> tuple[int, int]:
        """How many items are automatic, and how many of those are wrong."""
        kept = int(np.searchsorted(self.scores, threshold, side="right"))
        return kept, int(self.wrong[:kept].sum())

    def threshold(self, target: float, confidence: float) -> float:
        """The highest threshold at which the automatic items' accuracy is certified.

        Exact binomial tests run from small coverage to large. The chance of error is shared among a few
        starting points. A pass hands its share on and a failure loses it: the fallback procedure.
        """
        sizes = _test_sizes(len(self), target, confidence)
        allowed = [errors + self.tally(SUREST)[0] for errors in STARTS]  # or three lost items would end it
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
        """Clopper and Pearson's bound, for a threshold that the test labels had no part in."""
        kept, errors = self.tally(threshold)
        return float(betaincinv(kept - errors, errors + 1, 1 - confidence)) if kept > errors else 0.0

    def most_errors(self, errors: int, others: int, confidence: float) -> int:
        """Among `others` items drawn like these, the most that are wrong and surer than our next error."""
        from scipy.stats import betabinom

        if errors >= len(self) or not others:
            return others
        # scipy's own quantile sums the same terms again at each step of a search.
        chances = betabinom.pmf(np.arange(others), others, errors + 1, len(self) - errors)
        return int(np.searchsorted(np.cumsum(chances), confidence))

    def finishing_threshold(self, allowed: float, others: int, confidence: float) -> float:
        """The highest threshold that leaves at most `allowed` wrong automatic labels among `others` items.

        That count only grows with the threshold, so trying many costs no confidence.
        """
        limits = range(len(self) + 1)
        errors = bisect_right(limits, allowed, key=lambda e: self.most_errors(e, others, confidence)) - 1
        mistakes = self.scores[self.wrong]
        if errors < 0:
            return NOTHING
        return float(np.nextafter(mistakes[errors], NOTHING)) if errors < len(mistakes) else EVERYTHING

    def useful_threshold(self, limit: float) -> float:
        """The threshold up to `limit` at which right answers lead wrong ones by the most."""
        leads = np.cumsum([0, *np.where(self.wrong[: self.tally(limit)[0]], -1, 1)])
        kept = int(np.flatnonzero(leads == leads.max())[-1])
        if not leads[kept]:
            return NOTHING
        return limit if kept == len(leads) - 1 else float(np.nextafter(self.scores[kept], NOTHING))

    def best_target(self, below: float, confidence: float) -> tuple[float, float] | None:
        """The highest whole percentage under `below` that these items certify, and the share it automates."""
        for percent in range(math.ceil(100 * below - 1e-9) - 1, round(100 * LOWEST_TARGET) - 1, -1):
            if kept := self.tally(self.threshold(percent / 100, confidence))[0]:
                return percent / 100, kept / len(self)
        return None

    def items_needed(self, target: float, confidence: float) -> int | None:
        """About how large a test set would pass, were it like this one. None if no size would."""
        kept = np.arange(1, len(self) + 1)
        rates = np.cumsum(self.wrong) / kept
        usable = kept >= SMALLEST_COVERAGE * len(self)
        for growth in 1.2 ** np.arange(1, 60):
            sizes = np.floor(growth * kept).astype(np.int64)
            # With room for a few errors more than were seen, as the first test of a sequence has.
            chances = bdtr(np.minimum(np.floor(rates * sizes) + STARTS[0], sizes), sizes, 1 - target)
            if (usable & (chances <= 1 - confidence)).any():
                return math.ceil(float(growth) * len(self))
        return None


def _test_sizes(items: int, target: float, confidence: float) -> list[int]:
    """For 0, 1, 2… errors, the fewest items that pass with so many; then all. Sizes between gain nothing."""
    sizes: list[int] = []
    for size in range(1, items):
        if bdtr(len(sizes), size, 1 - target) <= 1 - confidence:
            sizes.append(size)
    return [*sizes, items] if items else []
