"""The two fits for one class against the rest, and the topics that they read."""

import numpy as np
import pytest
import torch

from alloop.models.linear.one_vs_rest import Topics, fit_one_vs_rest
from alloop.models.text.ngrams import Rows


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


def with_unlabeled(positives, negatives, unlabeled, new):
    """Fit on these rows, and return the probabilities of the `new` rows and the threshold."""
    known = torch.vstack([positives, negatives, unlabeled])
    labels = torch.arange(len(positives) + len(negatives)) < len(positives)
    fitted = fit_one_vs_rest(known @ known.T + 1, labels)
    odds = (new @ known.T + 1) @ fitted.predicting.dual + fitted.predicting.intercept
    return odds.sigmoid(), fitted.threshold


def test_a_common_class_that_is_hard_to_tell_is_not_drowned_by_presumed_negatives():
    random = np.random.default_rng(0)

    def faint(is_positive):
        """The class is one faint feature among much noise, as bias is in news."""
        signal = 0.1 * (is_positive - 0.5) + random.normal(0, 0.05, len(is_positive))
        return torch.tensor(np.c_[signal, random.normal(0, 0.03, (len(signal), 1000))], dtype=torch.float32)

    truth = np.arange(400) % 2
    rows = faint(np.ones(20)), faint(np.zeros(20)), faint(truth[:100]), faint(truth)
    probabilities, threshold = with_unlabeled(*rows)
    assert (
        0.35 < probabilities.mean() < 0.65 and (probabilities[truth == 1] >= threshold).float().mean() > 0.8
    )


def test_a_class_stays_rare_when_most_labels_are_positive_because_a_search_found_them():
    random = np.random.default_rng(0)
    rows = rows_of(0, 15, random), rows_of(1, 5, random), rows_of(2, 100, random), rows_of(2, 50, random)
    assert with_unlabeled(*rows)[0].mean() < 0.02


@pytest.mark.parametrize("kinds", [200, 5])  # With five kinds of text, there are fewer topics than asked for.
def test_the_topics_do_not_depend_on_the_order_of_the_pool(kinds):
    random = np.random.default_rng(0)
    words = np.tile(random.random((kinds, 150)) < 0.1, (200 // kinds, 1)).astype(np.float32)
    one, other = (Topics.of(Rows(rows)).basis for rows in (words, random.permutation(words)))
    assert one.shape[1] == min(kinds, 20) and torch.allclose(one @ one.T, other @ other.T, atol=1e-3)
