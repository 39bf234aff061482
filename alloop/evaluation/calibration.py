"""How true probabilities are, and the map that makes a model's `confidence` true."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.models.confidence import ConfidenceMap
from alloop.store.names import PickedBy
from alloop.tasks.metric import Scores

BINS = 10


def calibration_error(
    probabilities: Scores, happened: NDArray[np.bool_], weights: Scores | None = None
) -> float:
    """The mean gap between a probability and how often it came true, in ten bins of equal width (ECE)."""
    weights = np.ones(len(happened)) if weights is None else weights
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (probabilities - happened))).sum() / weights.sum())


def fit_confidence_map(held_out: pd.DataFrame, floor: float) -> ConfidenceMap:
    """From held-out labels' `confidence`, whether the answer was `right`, and each label's `origin`."""
    from scipy.optimize import minimize

    plain = ConfidenceMap(floor=floor)
    log_odds, right = plain.log_odds(held_out["confidence"].to_numpy()), held_out["right"].to_numpy()
    others = pd.get_dummies(held_out["origin"]).drop(columns=PickedBy.RANDOM, errors="ignore").to_numpy(float)

    def loss(point: Scores) -> float:
        chances = plain.from_log_odds(np.exp(point[0]) * log_odds + point[1] + others @ point[2:])
        fit = -np.log(np.where(right, chances, 1 - chances) + 1e-12).sum()
        return float(fit + (point[0] / 0.5) ** 2 / 2 + point[1] ** 2 / 2 + ((point[2:] / 0.3) ** 2).sum() / 2)

    log_slope, intercept = minimize(loss, np.zeros(2 + others.shape[1])).x[:2]
    return ConfidenceMap(float(np.exp(log_slope)), float(intercept), floor)
