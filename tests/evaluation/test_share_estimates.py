"""The estimator of `shares`, on synthetic labels and probabilities."""

import numpy as np
import pytest
from scipy.stats import beta

from alloop.evaluation.shares.estimate import UNKNOWN, Study, estimate_shares
from alloop.evaluation.shares.weights import stand_in_weights

SIZE, RUNS = 3000, 200
EVERY, ONCE = np.arange(SIZE), np.ones(SIZE)


def study_of(labels, probs, drawn, picked=False, units=EVERY, chance=0.1):
    rest, doubt, weights = ~(drawn | picked), probs * (1 - probs), np.zeros(SIZE)
    weights[drawn] = stand_in_weights(doubt[drawn], (ONCE * chance)[drawn], 0 * EVERY[drawn], doubt, rest)
    known = np.where(rest, UNKNOWN, labels).astype(np.int8)[:, None]
    return Study(known, probs.astype(np.float32)[:, None], rest * 1.0, weights, units, has_one_class=False)


def repeated(labels, probs, draw=None, items=EVERY, rows=ONCE, **design):
    """Return how often the interval holds the true share, and its mean width."""
    random, truth, found = np.random.default_rng(1), np.average(labels[items], weights=rows[items]), []
    for _ in range(RUNS):
        drawn = draw(random) if draw else random.random(SIZE) < design.get("chance", 0.1)
        found.append(estimate_shares(study_of(labels, probs, drawn, **design), items, rows[items])[1:3])
    low, high = np.array(found)[..., 0].T
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


@pytest.fixture(scope="module")
def judged():
    """Labels, and the probabilities of a good model that rates the class too low."""
    random = np.random.default_rng(0)
    logits = random.normal(-1, 4, SIZE)
    return random.random(SIZE) < 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(1 - logits))


def plain_width(labels, drawn):
    return 2 * 1.96 * labels.std() / drawn**0.5


def test_a_good_model_is_worth_twice_the_labels_and_a_useless_one_costs_nothing(judged):
    labels, probs = judged
    covered, width = repeated(labels, probs)
    assert covered >= 0.93 and width < plain_width(labels, 600)
    for useless in (np.random.default_rng(2).permutation(probs), 1 - probs):
        covered, width = repeated(labels, useless)
        assert covered >= 0.93 and width < 1.05 * plain_width(labels, 300)


def test_picks_narrow_the_interval_and_do_not_bias_it(judged):
    labels, probs = judged
    covered, width = repeated(labels, probs, picked=(probs > 0.03) & (probs < 0.97))
    assert covered >= 0.93 and width < 0.6 * repeated(labels, probs)[1]


@pytest.mark.parametrize("missed", [24, 32])
def test_the_interval_holds_where_a_sample_often_shows_none_of_the_misses(missed):
    assert repeated(30 + missed > EVERY, np.where(EVERY < 30, 0.99, 1e-4))[0] >= 0.93


def test_without_a_model_or_a_case_the_bound_is_about_the_exact_one():
    found = estimate_shares(study_of(ONCE * 0, ONCE * 0, EVERY < 100), EVERY, ONCE)
    assert found.low_C == found.share_C == 0
    assert found.high_C == pytest.approx(beta.ppf(0.95, 1, 100), rel=0.05)


def test_the_interval_holds_in_a_small_group_where_the_model_is_sure_and_wrong(judged):
    labels, probs = (each.copy() for each in judged)
    labels[:80], probs[:80] = EVERY[:80] < 24, 0.01
    assert repeated(labels, probs, items=EVERY[:80])[0] >= 0.93


def test_groups_that_are_drawn_whole_count_once():
    units = EVERY // 10
    labels = (np.random.default_rng(0).random(300) < 0.3)[units]

    def draw(random):
        return (random.random(300) < 0.1)[units]

    assert (
        repeated(labels, ONCE * 0, draw, units=units)[0] >= 0.93 > 0.7 > repeated(labels, ONCE * 0, draw)[0]
    )


def test_unequal_chances_are_weighted(judged):
    labels, probs = judged
    assert repeated(labels, ONCE * 0, chance=0.03 + 0.5 * probs)[0] >= 0.93


def test_a_text_with_very_many_copies_is_not_left_to_the_sample(judged):
    labels, probs = (each.copy() for each in judged)
    labels[0], probs[0] = True, 0.01
    assert repeated(labels, probs, rows=np.where(EVERY == 0, 1000.0, 1))[0] >= 0.93
