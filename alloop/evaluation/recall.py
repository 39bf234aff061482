"""How many positives screening may have missed, by Callaghan and Müller-Hansen's test (2020).

The last items read are taken for a random sample of those that were unread before them. A ranking that is
better than chance makes them richer than that, and so the bound safe.
"""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

LONGEST_LOOK = 100  # positives back


def most_missed(positive: NDArray[np.bool_], unread: int, confidence: float) -> int:
    """Of the `unread`, the most that are positive, given which were among those read, in their order."""
    from scipy.stats import hypergeom

    backwards = positive[::-1]
    sizes = np.append(np.flatnonzero(backwards), len(backwards))[:LONGEST_LOOK]
    hits = np.arange(len(sizes))
    # The paper takes the best stretch at the full level. Here they share it, the latest ones most.
    levels = (1 - confidence) / ((hits + 1) * (hits + 2))

    def ruled_out(missed: int) -> bool:
        chances = hypergeom.cdf(hits, unread + sizes, missed + hits, sizes)
        return bool(np.any(chances <= levels))

    return bisect_left(range(1, unread + 1), True, key=ruled_out)


def percent_down(recall: float) -> str:
    """A lower bound in whole percent. It is rounded down, so that it stays a bound."""
    return f"{math.floor(100 * recall + 1e-9)}%"
