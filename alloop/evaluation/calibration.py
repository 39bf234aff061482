"""How true probabilities are."""

import numpy as np
from numpy.typing import NDArray

from alloop.tasks.metric import Scores

BINS = 10


def calibration_error(
    probabilities: Scores, happened: NDArray[np.bool_], weights: Scores | None = None
) -> float:
    """The mean gap between a probability and how often it came true, in ten bins of equal width (ECE)."""
    weights = np.ones(len(happened)) if weights is None else weights
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (probabilities - happened))).sum() / weights.sum())
