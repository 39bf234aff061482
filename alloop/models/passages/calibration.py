"""Turns held-out scores into logits, with a slope and an intercept for each class (Platt scaling).

N counts texts and C classes. A label is 1, 0, or NaN if it is unknown.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating]

# Ridge regression scores a deciding passage near 0.8 and the others near 0.
USUAL_SLOPE, USUAL_BORDER = 15.0, 0.35


class Prior(NamedTuple):
    """Standard deviations, which keep a few labels from setting a slope to nothing or to infinity."""

    slope: float  # of the logarithm of the classes' mean slope
    own_slope: float  # of each class's difference from that
    own_intercept: float  # of each class's difference from the mean intercept


ALIKE = Prior(0.7, 0.25, 1.5)  # for classes that are known to rest on passages, which then help each other
APART = Prior(2.0, 2.0, 10.0)  # for classes whose scores may or may not mean anything


class Scaling(NamedTuple):
    slopes_C: Numbers
    intercepts_C: Numbers
    losses_C: Numbers  # each class's log loss against the others, summed over the texts


def platt(scores_NC: Numbers, labels_NC: Numbers, prior: Prior, *, exclusive: bool = False) -> Scaling:
    """Fit each class against the others.

    With `exclusive`, a text has at most one of the classes. The logits are then those of a softmax in which
    having none of them has the logit 0.
    """
    from scipy.optimize import minimize  # This is slow to import, and short texts never need it.

    known_NC, wanted_NC = ~np.isnan(labels_NC), np.nan_to_num(labels_NC)
    inputs_NC = USUAL_SLOPE * (scores_NC.astype(np.float64) - USUAL_BORDER)

    def objective(point: Numbers) -> tuple[float, Numbers]:
        stretch_C, shift_C = point.reshape(2, -1)
        stretched_NC = np.exp(stretch_C) * inputs_NC
        logits_NC = stretched_NC + shift_C
        totals = np.logaddexp(0, np.logaddexp.reduce(logits_NC, 1, keepdims=True) if exclusive else logits_NC)
        loss = (totals if exclusive else totals * known_NC).sum() - (wanted_NC * logits_NC).sum()
        errors_NC = known_NC * (np.exp(logits_NC - totals) - wanted_NC)
        mean = stretch_C.mean()
        pull = np.append(
            (stretch_C - mean) / prior.own_slope**2 + mean / prior.slope**2 / len(stretch_C),
            (shift_C - shift_C.mean()) / prior.own_intercept**2 + shift_C.mean() / 100 / len(shift_C),
        )
        return loss + pull @ point / 2, np.append((errors_NC * stretched_NC).sum(0), errors_NC.sum(0)) + pull

    classes = scores_NC.shape[1]
    bounds = [(-8, 4)] * classes + [(None, None)] * classes
    point = minimize(objective, np.zeros(2 * classes), jac=True, bounds=bounds, tol=1e-6).x
    slopes_C, shift_C = USUAL_SLOPE * np.exp(point[:classes]), point[classes:]
    logits_NC = slopes_C * (scores_NC - USUAL_BORDER) + shift_C
    losses_C = (known_NC * (np.logaddexp(0, logits_NC) - wanted_NC * logits_NC)).sum(0)
    return Scaling(slopes_C, shift_C - slopes_C * USUAL_BORDER, losses_C)
