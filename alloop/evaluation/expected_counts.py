"""Estimates a model's true positives and mistakes on unlabeled items, from its own probabilities.

N is the number of items, C of classes and F of features.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from alloop.tasks.metric import Scores

# This is the prior mean of the correction, with a weight for each of `_features`. A model gives too much of
# its leftover probability to rare classes, so their odds are scaled by the square root of their share.
USUAL_CORRECTION = np.array([0, 0, 0, 0, 0, 0.5])
PENALTY = 4.0  # the weight of the squared distance from that prior mean


@dataclass(frozen=True)
class Answers:
    """A model's predictions and probabilities for some items."""

    said_NC: Scores  # 1 for a class that it predicts, and otherwise 0
    probabilities_NC: Scores


def expected_counts(unlabeled: Answers, test: Answers | None, gold_NC: Scores, labels_C: Scores) -> Scores:
    """Return each class's expected true positives, predictions and true items, as (3, C).

    The probabilities for the `unlabeled` items are first corrected by a logistic regression on the `test`
    items. `gold_NC` has the test labels, with NaN where a label leaves a class unknown. `labels_C` counts the
    training labels.
    """
    correction_F = _correction(test, gold_NC, labels_C) if test else USUAL_CORRECTION
    logits_NC, features_NCF = _features(unlabeled, labels_C)
    chances_NC = expit(logits_NC + features_NCF @ correction_F.astype(np.float32))
    return np.asarray(np.stack([unlabeled.said_NC * chances_NC, unlabeled.said_NC, chances_NC]).sum(1))


def _correction(test: Answers, gold_NC: Scores, labels_C: Scores) -> Scores:
    """Fit the logistic regression that corrects the probabilities.

    It needs no weights, since a weighted draw depends on the probabilities and never on the labels.
    """
    known = ~np.isnan(gold_NC)
    (logits, features), gold = (part[known] for part in _features(test, labels_C)), gold_NC[known]

    def loss(correction_F: Scores) -> tuple[float, Scores]:
        corrected, away_F = logits + features @ correction_F, correction_F - USUAL_CORRECTION
        total = np.logaddexp(0, corrected).sum() - gold @ corrected + PENALTY * away_F @ away_F / 2
        return total, (expit(corrected) - gold) @ features + PENALTY * away_F

    return np.asarray(minimize(loss, USUAL_CORRECTION, jac=True, method="L-BFGS-B").x)


def _features(answers: Answers, labels_C: Scores) -> tuple[Scores, NDArray[np.float32]]:
    """Return the logits, and the features that may correct them.

    Those are a constant, the logit and the class's share, each separately for predicted and other classes.
    """
    logits_NC, said_NC = logit(answers.probabilities_NC.clip(1e-4, 1 - 1e-3)), answers.said_NC
    shares_C = np.log((labels_C + 1) / (labels_C + 1).mean())
    features = [side * each for side in (said_NC, 1 - said_NC) for each in (1, logits_NC / 2, shares_C)]
    return logits_NC, np.stack(features, -1, dtype=np.float32)
