"""Bounds the number of positives that screening has missed, however often the user looks at the bound.

The assumption is that of Callaghan and Müller-Hansen (2020): each item that is read is at least as likely to
be positive as a random unread item. So a long stretch with few positives is evidence that few are left.

The test is a bet. Suppose that the pool has a certain number of positives. After each one that is found, a
part of a capital of 1 is staked on positives coming more rarely than a random order would bring them. If that
number is right, the capital is not expected to grow, so the chance that it ever reaches 20 is at most 1 in 20
(Ville's inequality). At 95% confidence, a number under which it has grown that much is ruled out.
"""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from alloop.defaults import USUAL_RECALL

LONGEST_LOOK = 100  # Only so many of the latest stakes are counted, which can only loosen the bound.
# Each stake bets that positives come at these shares of the random rate. The low rate wins fast once none
# come, and the higher one wins in a large pool, where a few keep coming.
RATES, RATE_SHARES = np.array([[0.05], [0.4]]), np.array([[0.75], [0.25]])
FOR_USUAL_RECALL = 0.8  # the share of the capital that is kept for proving the usual target


def most_missed(positive: NDArray[np.bool_], unread: int, confidence: float, found_otherwise: int = 0) -> int:
    """Return an upper bound on the positives among the `unread` items.

    `positive` says of each item that was read, in the order of reading, whether it is positive.
    `found_otherwise` counts the pool's known positives that are not among those items.
    """
    from scipy.special import gammaln

    # A gap is a run of negatives. They are listed from the latest back, by the unread items at each end.
    at_start = unread + np.append(np.flatnonzero(positive[::-1]), len(positive))[:LONGEST_LOOK]
    at_end, later_hits = np.append(unread, at_start[:-1] + 1), np.arange(len(at_start))
    found = found_otherwise + int(positive.sum())

    def log_product(less: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return for each gap the log of the product of `n - less`, over its numbers n of unread items."""
        return np.asarray(gammaln(at_start - less + 1) - gammaln(at_end - less + 1))

    def ruled_out(missed: int) -> bool:
        # With m positives among n unread items, a negative multiplies a stake by (n - rate × m) / (n - m),
        # and a positive multiplies it by the rate.
        left = missed + later_hits.astype(np.float64)
        growth = (log_product(RATES * left) - log_product(left)).cumsum(1) + later_hits * np.log(RATES)
        log_stakes = np.log(RATE_SHARES * _stakes(left, found + missed))
        log_capital = np.logaddexp.reduce(log_stakes + growth, axis=None)
        return bool(log_capital >= -math.log(1 - confidence))

    return bisect_left(range(1, unread + 1), True, key=ruled_out)


def _stakes(left: NDArray[np.float64], total: int) -> NDArray[np.float64]:
    """Return the capital that is staked at the moments when so many of the `total` positives are `left`.

    Over all such moments, the stakes add up to at most 1. Most is staked just before the usual target is
    reached, so that proving that target takes little more reading than a single look would need.
    """
    too_many = math.floor((1 - USUAL_RECALL) * total + 1e-9) + 1
    near_target = (left >= too_many) * ((too_many / left) ** 3 - (too_many / (left + 1)) ** 3)
    anywhere = np.log1p(1 / left) / math.log1p(total)
    return np.asarray(FOR_USUAL_RECALL * near_target + (1 - FOR_USUAL_RECALL) * anywhere)


def percent_down(recall: float) -> str:
    """Format a lower bound in whole percent. It is rounded down, so that it stays a bound."""
    return f"{math.floor(100 * recall + 1e-9)}%"
