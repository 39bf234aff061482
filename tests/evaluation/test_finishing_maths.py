"""The bound on a draft's mistakes, and the forecast of the labels that are left."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, nbinom

from alloop.evaluation.finishing.bound import audit_chances, likely_bound, most_unseen, on_ladder
from alloop.evaluation.finishing.costs import Doubts, Prospect, labels_to_certify

CHANCES = st.sampled_from([0.004, 0.03, 0.1, 0.25, 0.5, 0.9, 1.0])


@given(st.integers(0, 60), CHANCES, st.sampled_from([0.04, 0.005, 1e-4]))
def test_with_equal_chances_it_is_the_exact_binomial_bound(found, chance, risk):
    bound = most_unseen(np.full(found, chance), chance, risk)
    assert bound == max(0, nbinom.ppf(1 - risk, found + 1, chance))
    assert binom.cdf(found, found + bound + 1, chance) <= risk < binom.cdf(found, found + bound, chance)


@pytest.mark.parametrize("chances", [(0.05, 0.5), (0.1, 0.2), (0.04, 0.9), (0.3, 0.6)])
def test_the_exact_chance_of_too_low_a_bound_is_within_the_risk_wherever_the_mistakes_are(chances):
    risk, worst, most = 0.04, 0, 24
    found = np.arange(most + 1)
    bounds = np.array(
        [[most_unseen(np.repeat(chances, (a, b)), chances[0], risk) for b in found] for a in found]
    )
    for rare, common in product(range(0, 160, 3), range(most + 1)):
        likelihood = np.outer(binom.pmf(found, rare, chances[0]), binom.pmf(found, common, chances[1]))
        worst = max(worst, likelihood[rare + common - np.add.outer(found, found) > bounds].sum())
    assert 0.9 * risk < worst <= risk


@given(st.lists(CHANCES, max_size=30), CHANCES)
def test_a_further_mistake_never_lowers_the_bound(found, further):
    """So counting an unanswered item as wrong is safe, however often the user looks."""
    bounds = [
        most_unseen(np.array(each), 0.004, 0.04) for each in (found, [*found, further], [*found, 0.004])
    ]
    assert bounds == sorted(bounds)


def test_the_forecast_of_the_bound_is_close_to_the_bound():
    chances, found = np.array([0.05, 0.1, 0.4]), np.array([4, 10, 20])
    exact = most_unseen(np.repeat(chances, found), 0.05, 0.04)
    assert likely_bound(found, chances, 0.05, 0.04) == pytest.approx(exact, rel=0.01)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=50), st.floats(0.02, 1))
def test_chances_add_up_to_the_size_and_rise_with_the_doubt(doubts, share):
    doubts = np.sort(doubts)
    chances = audit_chances(doubts, np.ones(len(doubts)), share * len(doubts))
    assert chances.sum() == pytest.approx(share * len(doubts))
    for each in (chances, on_ladder(chances)):
        assert (each > 0).all() and (each <= 1).all() and (np.diff(each) >= 0).all()
    assert on_ladder(chances) == pytest.approx(chances, rel=0.1)


def test_people_check_the_most_doubtful_labels_first_and_never_more_than_all_but_the_allowed():
    doubts = Doubts.of(np.repeat([0.1, 0.5], 50), 1000)
    assert doubts.mistakes == pytest.approx(300)
    assert labels_to_certify(doubts, bound=150, allowed=50) == pytest.approx(200)
    assert labels_to_certify(doubts, bound=310, allowed=50) == pytest.approx(600)
    assert labels_to_certify(doubts, bound=900, allowed=50) == pytest.approx(950)
    assert labels_to_certify(doubts, bound=50, allowed=50) == 0
    assert (doubts ** doubts.power_for(120)).mistakes == pytest.approx(120, rel=0.01)


def test_the_audit_comes_later_for_a_higher_target_or_a_model_that_still_learns():
    doubts, nothing = Doubts.of(np.random.default_rng(0).beta(0.4, 2.5, 3000) / 1.5, 5000), Doubts.of([], 0)

    def course(allowed=250, learning=0.0, skipping=0.0):
        return Prospect(doubts, nothing, 0, allowed, 0.04, skipping, 300, learning).cheapest()

    assert course(allowed=1500).before == 0
    assert 0 < course().before < course(allowed=100).before
    assert course(learning=0.5).labels < course().labels < course(skipping=0.05).labels
    assert course(allowed=500, learning=0.8).before > course(allowed=500).before
