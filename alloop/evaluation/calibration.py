"""Measures how well probabilities are calibrated, and fits the map that calibrates `confidence`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.models.confidence import ConfidenceMap
from alloop.store.names import PickedBy
from alloop.tasks.metric import Scores

BINS = 10

# These Gaussian priors were chosen on validation splits. See docs/confidence.md.
MAP_SPREAD, ORIGIN_SPREAD = (0.5, 1.5), (0.3, 0.4)  # standard deviations of the log slope and the intercept
PICKED_OFFSET = -0.3  # how much lower the log odds of being right are expected to be on a picked item
NOT_PICKED = (PickedBy.RANDOM, PickedBy.IMPORT, PickedBy.SEARCH)


def calibration_error(
    probabilities: Scores, happened: NDArray[np.bool_], weights: Scores | None = None
) -> float:
    """Return the expected calibration error (ECE), over ten bins of equal width."""
    weights = np.ones(len(happened)) if weights is None else weights
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (probabilities - happened))).sum() / weights.sum())


def fit_confidence_map(held_out: pd.DataFrame, floor: float) -> ConfidenceMap:
    """Fit the calibration map for new items, from held-out labels' `confidence`, `right` and `picked_by`.

    At the same confidence, an item that was picked for being hard is wrong more often than a new item. So
    each origin of labels gets its own map, and a prior ties those maps together. New items get the map of the
    randomly drawn labels.
    """
    from scipy.optimize import minimize

    if held_out.empty:
        return ConfidenceMap()
    plain, picked_by = ConfidenceMap(floor=floor), held_out["picked_by"].to_numpy()
    log_odds, right = plain.log_odds(held_out["confidence"].to_numpy()), held_out["right"].to_numpy()
    # The parameters are a log slope and an intercept for the main origin, and each other one's differences.
    main = max(PickedBy.RANDOM, PickedBy.IMPORT, key=lambda origin: (picked_by == origin).sum())
    others = sorted({*picked_by, PickedBy.RANDOM} - {main})
    means = np.array([(0, 0), *((0, 0 if origin in NOT_PICKED else PICKED_OFFSET) for origin in others)])
    spreads = np.array([MAP_SPREAD, *[ORIGIN_SPREAD] * len(others)])
    terms = np.array([[1, *(own == other for other in others)] for own in [*picked_by, PickedBy.RANDOM]])

    def maps(standardised: Scores) -> Scores:
        """Return a log slope and an intercept for each label, and in the last row for a new item."""
        return np.asarray(terms @ (means + spreads * standardised.reshape(-1, 2)))

    def loss(standardised: Scores) -> float:
        log_slopes, intercepts = maps(standardised)[:-1].T
        chances = plain.from_log_odds(np.exp(log_slopes) * log_odds + intercepts)
        likelihoods = np.where(right, chances, 1 - chances) + 1e-9
        return float(standardised @ standardised / 2 - np.log(likelihoods).sum())

    log_slope, intercept = maps(minimize(loss, np.zeros(spreads.size), method="L-BFGS-B").x)[-1]
    return ConfidenceMap(float(np.exp(log_slope)), float(intercept), floor)
