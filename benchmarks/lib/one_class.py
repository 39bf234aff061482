"""Runs the model for a positive class on a kernel that is worked out once, so that campaigns are quick."""

from dataclasses import dataclass

import numpy as np
import torch

from alloop.models.encoders.frozen import Encoded
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.one_vs_rest import MEANING, RANKING, Kernel, Topics, fit_one_vs_rest
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import inverse_frequencies, tf_idf
from alloop.tasks.classification.learner.heads import POOL_SAMPLE
from alloop.tasks.classification.learner.positive_head import PRESUMED_NEGATIVE, TOPIC_SAMPLE
from lib.projects import default_encoder


@dataclass(frozen=True)
class PoolKernel:
    """The model's kernel over a whole pool.

    Only its part for n-grams and topics is kept, since each fit centres the vectors on its own rows.
    """

    of_ngrams: torch.Tensor
    vectors: torch.Tensor

    def to_all(self, rows):
        """Return the kernel between the `rows` of one fit and every item."""
        expansion = Expansion.fit(Encoded(self.vectors[rows], None), None, len(rows))
        return self.of_ngrams[rows] + MEANING * expansion.similarities(expansion.directions(self.vectors)).T


def kernel_of(cache, texts, order=None):
    """Return the kernel over these texts. `order` has their positions in a project's random order."""
    encoded = default_encoder(cache).encode(texts)
    order = np.random.default_rng(0).permutation(len(texts)) if order is None else order
    idf = inverse_frequencies(encoded.counts[order[:POOL_SAMPLE]], SEVERAL)
    topics = Topics.of(tf_idf(encoded.counts[order[:TOPIC_SAMPLE]], idf))
    ngrams = Encoded(None, encoded.counts)
    # A whole pool can have more n-grams than the limit for one fit, which its few rows do not reach.
    expansion = Expansion.fit(ngrams, idf, 0).with_ngrams(encoded.counts.indices)
    return PoolKernel(Kernel(expansion(ngrams), expansion.ngrams.numpy(), topics).matrix, encoded.vectors)


def probabilities(kernel, positive, labeled, free, penalties=RANKING):
    """Fit on the `labeled` rows, with the first `free` rows as presumed negatives.

    Returns every row's probability by the fit that ranks, that by the fit that predicts, and the threshold.
    """
    presumed = free[:PRESUMED_NEGATIVE]
    rows = np.r_[labeled, presumed].astype(int)
    to_all = kernel.to_all(rows)
    fitted = fit_one_vs_rest(to_all[:, rows], torch.tensor(positive[labeled]), penalties)

    def by(fit):
        odds = fit.dual @ to_all + fit.intercept
        odds[presumed] -= fit.influence
        return odds.double().sigmoid().numpy()

    return by(fitted.ranking), by(fitted.predicting), fitted.threshold
