"""Runs the model for a positive class on a kernel that is worked out once, so that campaigns are quick."""

import numpy as np
import torch

from alloop.models.linear.expansion import Expansion
from alloop.models.linear.one_vs_rest import RANKING, Kernel, Topics, fit_one_vs_rest
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import inverse_frequencies, tf_idf
from alloop.tasks.classification.learner.positive_head import PRESUMED_NEGATIVE, TOPIC_SAMPLE
from lib.projects import default_encoder


def kernel_of(cache, texts):
    """Return the model's kernel matrix over a whole pool.

    A project centres the vectors on those that it trains on, and this centres them on the pool's.
    """
    encoded = default_encoder(cache).encode(texts)
    idf = inverse_frequencies(encoded.counts, SEVERAL)
    sample = np.random.default_rng(0).permutation(len(texts))[:TOPIC_SAMPLE]
    topics = Topics.of(tf_idf(encoded.counts[sample], idf))
    expansion = Expansion.fit(encoded, idf, len(texts)).with_ngrams(topics.buckets)
    return Kernel(expansion(encoded), expansion.ngrams.numpy(), topics).matrix


def probabilities(kernel, positive, labeled, free, penalties=RANKING):
    """Fit on the `labeled` rows, with the first `free` rows as presumed negatives.

    Returns every row's probability by the fit that ranks, that by the fit that predicts, and the threshold.
    """
    presumed = free[:PRESUMED_NEGATIVE]
    rows = np.r_[labeled, presumed].astype(int)
    to_all = kernel[rows]
    fitted = fit_one_vs_rest(to_all[:, rows], torch.tensor(positive[labeled]), penalties)

    def by(fit):
        odds = fit.dual @ to_all + fit.intercept
        odds[presumed] -= fit.influence
        return odds.double().sigmoid().numpy()

    return by(fitted.ranking), by(fitted.predicting), fitted.threshold
