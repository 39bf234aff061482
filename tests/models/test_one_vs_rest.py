"""The two fits for one class against the rest."""

import numpy as np
import torch

from alloop.models.linear.one_vs_rest import fit_one_vs_rest


def rows_of(topic, count, random):
    """Return synthetic features: one of three topics, and some noise of each row's own."""
    noise = np.pad(random.normal(0, 0.05, (count, 200)), ((0, 0), (3, 0)))
    return torch.tensor(0.6 * np.eye(203)[topic] + noise, dtype=torch.float32)


def test_a_topic_with_a_few_positives_among_many_negatives_ranks_before_a_topic_with_none():
    random = np.random.default_rng(0)
    positives = [rows_of(0, 30, random), rows_of(1, 3, random)]
    negatives = [rows_of(1, 40, random), rows_of(2, 3, random)]
    known = torch.vstack([*positives, *negatives])
    fitted = fit_one_vs_rest(known @ known.T + 1, torch.arange(len(known)) < 33)

    def by_topic(fit):
        kernels = [rows_of(topic, 50, random) @ known.T + 1 for topic in range(3)]
        return [(kernel @ fit.dual + fit.intercept).sigmoid().mean() for kernel in kernels]

    usual, rare, unknown = by_topic(fitted.ranking)
    assert usual > 0.9 and 0.03 < rare < 0.15 and unknown < rare  # Of the rare topic, 3 in 43 were positive.
    # The fit that predicts weighs the negatives fully, so it would leave the rare topic for last.
    usual, rare, unknown = by_topic(fitted.predicting)
    assert usual > 0.9 and rare < unknown
