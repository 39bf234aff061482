"""Draws a test set that oversamples likely positives, and weights them down. See docs/rare-classes.md.

Each item has a fixed uniform number, its `order`, and is drawn once its inclusion probability exceeds that
number. Inclusion probabilities only ever rise, so each draw extends the previous one. An item's weight is one
over its inclusion probability.
"""

import numpy as np
from numpy.typing import NDArray

from alloop.tasks.metric import Scores

PLAIN_SHARE = 0.3  # This share of the draw is uniform, to catch positives that the model does not suspect.


def raised_chances(
    order: Scores, earlier: Scores, probabilities: Scores, free: NDArray[np.bool_], size: int
) -> Scores:
    """Return each item's inclusion probability after drawing `size` more of the `free` items.

    `earlier` has the inclusion probabilities so far, with 0 for the items that have not been drawn.
    """
    # Items are sampled in proportion to the square root of their probability (Sawade et al., 2010).
    worth = np.sqrt(probabilities) + 1e-9
    worth = (1 - PLAIN_SHARE) * worth / worth.mean() + PLAIN_SHARE
    turns = np.sort((order / worth)[free & (earlier == 0)])
    # The level stops just short of the next item. That is priority sampling (Duffield et al., 2007), which
    # keeps weighted sums unbiased.
    level = turns[size] * (1 - 1e-12) if size < len(turns) else np.inf
    return np.asarray(np.maximum(earlier, np.minimum(1, level * worth)))


def unseen_misses(
    weights: Scores, probabilities: Scores, said: NDArray[np.bool_], gold: NDArray[np.bool_]
) -> float:
    """Return the variance of F1 that comes from missed positives.

    Resampling cannot show this variance, because a sample often holds no missed positive at all.
    """
    both = weights[said].sum() + weights[gold].sum()
    f1 = 2 * weights[said & gold].sum() / both
    return float((f1 / both) ** 2 * (weights**2 * probabilities)[~said].sum())
