"""Bounds the number of positives that screening has missed, by Callaghan and Müller-Hansen's test (2020).

The test treats the last items read as a random sample of those that were unread before them. If the ranking
is better than chance, those items hold more positives than a random sample would, so the bound is
conservative.
"""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

LONGEST_LOOK = 100  # The test looks back over at most this many positives.


def most_missed(positive: NDArray[np.bool_], unread: int, confidence: float) -> int:
    """Return an upper bound on the positives among the `unread` items.

    `positive` says of each item that was read, in the order of reading, whether it is positive.
    """
    from scipy.stats import hypergeom

    backwards = positive[::-1]
    sizes = np.append(np.flatnonzero(backwards), len(backwards))[:LONGEST_LOOK]
    hits = np.arange(len(sizes))
    # The paper tests every stretch of last items at the full significance level. Here the stretches share
    # that level, and the shortest ones get most of it.
    levels = (1 - confidence) / ((hits + 1) * (hits + 2))

    def ruled_out(missed: int) -> bool:
        chances = hypergeom.cdf(hits, unread + sizes, missed + hits, sizes)
        return bool(np.any(chances <= levels))

    return bisect_left(range(1, unread + 1), True, key=ruled_out)


def percent_down(recall: float) -> str:
    """Format a lower bound in whole percent. It is rounded down, so that it stays a bound."""
    return f"{math.floor(100 * recall + 1e-9)}%"
