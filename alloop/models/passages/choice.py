"""Decides from held-out scores which classes rest on a passage, and which on the whole text.

N counts texts, C classes and P passages. A label is 1, 0, or NaN if it is unknown.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from alloop.models.linear.expansion import SHARPNESS
from alloop.models.linear.ridge import BIAS_VARIANCE, sparse_gram
from alloop.models.passages.bags import Bags, Scores
from alloop.models.passages.calibration import APART, Numbers, platt
from alloop.models.text.ngrams import inverse_frequencies, tf_idf

DENSE_SHARE, PENALTY = 0.6, 0.3
# A passage must lower the whole text's log loss by so many nats, and by this share. See docs/long-texts.md.
CLEAR_GAIN, CLEAR_SHARE = 6.0, 0.25
LONE_SHARE = 0.4  # for a class that gains while the others do not, which among many classes can be chance
SOME_GAIN, SOME_SHARE = 3.0, 0.15  # enough for one class, once the classes together have shown a clear gain
WHOLE_GAINS = 2.0  # None of those shares asks for more than so many times the whole text's own gain.
FEW_LABELS = 5


def whole_text_scores(bags: Bags, labels_NC: Scores) -> Scores:
    """Return each text's leave-one-out scores from ridge regression on the whole texts.

    This stands in for the model of whole texts, whichever that is, since it is quick and needs no further
    encoding.
    """
    size = len(bags.sizes)
    kernel = torch.full((size, size), BIAS_VARIANCE) + PENALTY * torch.eye(size)
    share = (DENSE_SHARE if bags.ngrams.shape[1] else 1) if bags.vectors.shape[1] else 0
    if share:
        means = normalize(torch.from_numpy(bags.membership @ bags.vectors.numpy()))
        directions = normalize(means - means.mean(0))
        kernel += share * (SHARPNESS * (directions @ directions.T - 1)).exp()
    if share < 1:
        counts = bags.passage_counts
        kernel += (1 - share) * sparse_gram(tf_idf(counts, inverse_frequencies(counts)), kernel.device)
    known_NC = ~np.isnan(labels_NC)
    shares_C = np.nansum(labels_NC, 0) / known_NC.sum(0).clip(1)
    wanted_NC = torch.from_numpy(np.nan_to_num(labels_NC - shares_C)).float()
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    return np.asarray((wanted_NC - inverse @ wanted_NC / inverse.diagonal()[:, None]).numpy() + shares_C)


def on_passages(by_passage_NC: Scores, by_whole_NC: Scores, labels_NC: Scores) -> NDArray[np.bool_]:
    """Mark the classes whose best passage predicts them clearly better than the whole text does."""
    guessing_C = _guessing_losses(labels_NC)
    passage_C, whole_C = (
        np.minimum(platt(scores_NC, labels_NC, APART).losses_C, guessing_C)
        for scores_NC in (by_passage_NC, by_whole_NC)
    )
    gains_C = whole_C - passage_C
    if gains_C.sum() < _needed(CLEAR_GAIN, CLEAR_SHARE, whole_C.sum(), guessing_C.sum()):
        lone_gain = CLEAR_GAIN + np.log(len(gains_C))
        return np.asarray(gains_C >= _needed(lone_gain, LONE_SHARE, whole_C, guessing_C))
    chosen_C = gains_C > _needed(SOME_GAIN, SOME_SHARE, whole_C, guessing_C)
    # A class with too few labels to show anything goes with most of the others.
    few_C = (labels_NC == 1).sum(0) < FEW_LABELS
    return np.asarray(chosen_C | (few_C & (chosen_C.sum() > (~chosen_C & ~few_C).sum())))


def _needed(nats: float, share: float, whole: Numbers, guessing: Numbers) -> Numbers:
    """Return how far passages must lower the log loss of the `whole` texts.

    The `nats` rule out chance. The `share` allows for the real model of whole texts being better than its
    stand-in. That margin is limited by what the whole texts gain over `guessing`, since there is little to
    lose where they predict little.
    """
    return np.asarray(np.maximum(nats, np.minimum(share * whole, WHOLE_GAINS * (guessing - whole))))


def _guessing_losses(labels_NC: Scores) -> Numbers:
    """Return each class's log loss from always giving its share of the labels."""
    having_C, lacking_C = ((labels_NC == side).sum(0) for side in (1, 0))
    known_C = (having_C + lacking_C).clip(1)
    return np.asarray(sum(each * np.log(known_C / each.clip(1)) for each in (having_C, lacking_C)))
