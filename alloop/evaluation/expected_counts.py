"""The hits and mistakes to expect of a model on items that have no label, from its own probabilities.

N counts items, C classes and F features.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from alloop.tasks.metric import Scores

# The correction before any test label, for each of `_features`. A model gives its rare classes too much of
# the probability that it has to spare, so that is cut by the root of the class's share.
USUAL_CORRECTION = np.array([0, 0, 0, 0, 0, 0.5])
PENALTY = 4.0  # on the squared distance from that


@dataclass(frozen=True)
class Answers:
    """What a model says of some items."""

    said_NC: Scores  # 1 for a class that it predicts, and otherwise 0
    probabilities_NC: Scores


def expected_counts(unlabeled: Answers, test: Answers | None, gold_NC: Scores, labels_C: Scores) -> Scores:
    """For each class of the `unlabeled` items, as (3, C): its hits, predictions and true items.

    The probabilities are first corrected by a logistic regression on the `test` items. `gold_NC` has
    their labels, with NaN where a label says nothing of a class. `labels_C` counts the training labels.
    """
    correction_F = _correction(test, gold_NC, labels_C) if test else USUAL_CORRECTION
    logits_NC, features_NCF = _features(unlabeled, labels_C)
    chances_NC = expit(logits_NC + features_NCF @ correction_F.astype(np.float32))
    return np.asarray(np.stack([unlabeled.said_NC * chances_NC, unlabeled.said_NC, chances_NC]).sum(1))


def _correction(test: Answers, gold_NC: Scores, labels_C: Scores) -> Scores:
    """It needs no weights, since a weighted draw goes by the probabilities and never by the labels."""
    known = ~np.isnan(gold_NC)
    (logits, features), gold = (part[known] for part in _features(test, labels_C)), gold_NC[known]

    def loss(correction_F: Scores) -> tuple[float, Scores]:
        corrected, away_F = logits + features @ correction_F, correction_F - USUAL_CORRECTION
        total = np.logaddexp(0, corrected).sum() - gold @ corrected + PENALTY * away_F @ away_F / 2
        return total, (expit(corrected) - gold) @ features + PENALTY * away_F

    return np.asarray(minimize(loss, USUAL_CORRECTION, jac=True, method="L-BFGS-B").x)


def _features(answers: Answers, labels_C: Scores) -> tuple[Scores, NDArray[np.float32]]:
    """The logits, and what may correct them: a shift, a slope and the class's share, if said and if not."""
    logits_NC, said_NC = logit(answers.probabilities_NC.clip(1e-4, 1 - 1e-3)), answers.said_NC
    shares_C = np.log((labels_C + 1) / (labels_C + 1).mean())
    features = [side * each for side in (said_NC, 1 - said_NC) for each in (1, logits_NC / 2, shares_C)]
    return logits_NC, np.stack(features, -1, dtype=np.float32)
