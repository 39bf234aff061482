"""Chooses the inclusion probabilities of a draft's audit, and bounds the mistakes that it did not draw.

The audit draws each item independently. A mistake that it drew with the chance c stands for a geometric
number of others, with the mean (1 - c) / c. One further such number, for the lowest chance of all, allows for
mistakes where the audit found none. A quantile of their sum is the bound.

This is Gaffke's (2005) test for the mean of independent non-negative variables, applied to the mistakes'
indicators of being drawn. Vlassis and Thomas (2026) proved that it keeps its level. With equal chances, it is
the exact binomial test.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# No item's doubt counts as less than this share of the mean. The bound allows for mistakes at the lowest
# chance, so it would be wide if the surest items were hardly ever drawn.
LEAST_DOUBT = 0.8
RUNGS_PER_DOUBLING = 4  # Chances are rounded to a ladder, so that the bound has few distinct terms.
SPREADS_KEPT = 30  # The sum's distribution is cut off this far above its mean, where nothing of it is left.


def audit_chances(doubts: Floats, items: Floats, size: float) -> Floats:
    """Return the chances for an audit of about `size`, if so many `items` have each of the `doubts`.

    A doubt is the probability that a label is wrong. Chances that follow its square root give the least
    variance (Neyman allocation).
    """
    mean = float(np.average(doubts, weights=items))
    weights = np.sqrt(np.maximum(doubts, max(LEAST_DOUBT * mean, 1e-9)))
    chances = weights * size / (weights @ items)
    # What the chances above 1 cannot use goes to the others.
    while chances.max() > 1 and (rest := chances < 1).any():
        chances = np.where(rest, chances * (size - items[~rest].sum()) / (chances[rest] @ items[rest]), 1)
    return np.asarray(chances.clip(max=1))


def on_ladder(chances: Floats) -> Floats:
    """Round the chances to a few distinct values."""
    return np.asarray(2 ** (np.round(RUNGS_PER_DOUBLING * np.log2(chances)) / RUNGS_PER_DOUBLING))


def most_unseen(found: Floats, least_chance: float, risk: float) -> int:
    """Bound the mistakes that were not drawn, given the chance of each one that was `found`.

    The true number is higher with a probability of at most `risk`, wherever the mistakes are.
    """
    chances, counts = np.unique(np.append(found, least_chance), return_counts=True)
    mean, variance = counts @ (1 / chances - 1), counts @ ((1 - chances) / chances**2)
    length = 2 ** int(np.ceil(np.log2(mean + SPREADS_KEPT * (variance**0.5 + 1))))
    # The product of the terms' generating functions, at the roots of unity, is the sum's Fourier transform.
    roots = np.exp(-2j * np.pi * np.arange(length // 2 + 1) / length)
    logs = sum(n * np.log(c / (1 - (1 - c) * roots)) for c, n in zip(chances, counts, strict=True))
    return int(np.argmax(np.fft.irfft(np.exp(logs), length).cumsum() >= 1 - risk))


def likely_bound(found: Floats, chances: Floats, least_chance: float, risk: float) -> float:
    """Approximate `most_unseen` for a forecast, in which so many mistakes are `found` at each of the chances.

    The sum is treated as a gamma variable, whose quantile is Wilson and Hilferty's.
    """
    found, chances = np.append(found, 1), np.append(chances, least_chance)
    mean, variance = float(found @ (1 / chances - 1)), float(found @ ((1 - chances) / chances**2))
    if not mean:
        return 0.0
    skew = min(variance / (9 * mean**2), 0.5)
    return float(mean * (1 - skew + NormalDist().inv_cdf(1 - risk) * skew**0.5) ** 3)
