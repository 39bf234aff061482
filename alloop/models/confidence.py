"""Turns a model's own probability for its answer into the chance that the answer is right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float64]

SUREST = 1e-9  # probabilities are clipped to this distance from their limits
MOST_LOG_POWER, BISECTIONS = 20.0, 36


class ConfidenceMap(NamedTuple):
    """Platt scaling of the probability of the whole answer. The defaults change nothing."""

    slope: float = 1.0
    intercept: float = 0.0
    floor: float = 0.0
    """The lowest probability that a prediction can have, which is 1/K for the likeliest of K classes."""

    def log_odds(self, own: Probabilities) -> Probabilities:
        """Return the log odds of each probability, after rescaling the range from the floor to 1."""
        place = ((own - self.floor) / (1 - self.floor)).clip(SUREST, 1 - SUREST)
        return np.asarray(np.log(place) - np.log1p(-place))

    def from_log_odds(self, log_odds: Probabilities) -> Probabilities:
        return np.asarray(self.floor + (1 - self.floor) * np.exp(-np.logaddexp(0, -log_odds)))

    def confidence(self, own: Probabilities) -> Probabilities:
        if self == ConfidenceMap():
            return own
        return self.from_log_odds(self.slope * self.log_odds(own) + self.intercept)

    def distribution(self, own_NK: Probabilities) -> Probabilities:
        """Scale each row by the temperature that gives its likeliest class the calibrated `confidence`.

        A row keeps its order and its sum. The sum is less than 1 if a positive class has been left out.
        """
        if self == ConfidenceMap():
            return own_NK
        ratios_NK = own_NK / own_NK.max(1, keepdims=True)
        wanted_N1 = 1 / self.confidence(1 / ratios_NK.sum(1, keepdims=True))
        log_power_N1 = np.zeros_like(wanted_N1)
        for step in MOST_LOG_POWER / 2 ** np.arange(1, BISECTIONS + 1):
            too_flat_N1 = (ratios_NK ** np.exp(log_power_N1)).sum(1, keepdims=True) > wanted_N1
            log_power_N1 += np.where(too_flat_N1, step, -step)
        tempered_NK = ratios_NK ** np.exp(log_power_N1)
        return np.asarray(tempered_NK * (own_NK.sum(1) / tempered_NK.sum(1))[:, None])
