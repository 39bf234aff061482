"""A test set in which likely positives are drawn more often, and weigh less. See docs/rare-classes.md.

An item is drawn once its `order`, which is uniform and fixed, is under its chance. Chances only ever rise, so
every draw builds on the last, and one over an item's chance is its weight.
"""

import numpy as np
from numpy.typing import NDArray

from alloop.tasks.metric import Scores

PLAIN_SHARE = 0.3  # of the draw is spread evenly, for the positives that the model has no idea of


def raised_chances(
    order: Scores, earlier: Scores, probabilities: Scores, free: NDArray[np.bool_], size: int
) -> Scores:
    """Each item's chance once `size` more `free` ones are drawn. `earlier` is 0 for those not drawn."""
    # A miss is worth looking for by the root of its probability (Sawade et al., 2010).
    worth = np.sqrt(probabilities) + 1e-9
    worth = (1 - PLAIN_SHARE) * worth / worth.mean() + PLAIN_SHARE
    turns = np.sort((order / worth)[free & (earlier == 0)])
    # At the next item's turn, as in priority sampling (Duffield et al., 2007), which keeps sums unbiased.
    level = turns[size] * (1 - 1e-12) if size < len(turns) else np.inf
    return np.asarray(np.maximum(earlier, np.minimum(1, level * worth)))


def unseen_misses(
    weights: Scores, probabilities: Scores, said: NDArray[np.bool_], gold: NDArray[np.bool_]
) -> float:
    """The variance of F1 that comes from missed positives, of which a sample mostly holds none to show it."""
    both = weights[said].sum() + weights[gold].sum()
    f1 = 2 * weights[said & gold].sum() / both
    return float((f1 / both) ** 2 * (weights**2 * probabilities)[~said].sum())
