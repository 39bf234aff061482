"""The bound on the positives that a screening has missed."""

import numpy as np

from alloop.evaluation.recall import RATE_SHARES, RATES, _stakes, most_missed


def test_it_holds_at_every_look_even_for_a_ranking_by_chance():
    random, wrong = np.random.default_rng(0), 0
    for _ in range(100):
        positive = random.random(300) < 0.1
        # The bound is at its lowest just before a positive is found, so these are the worst looks.
        looks = np.flatnonzero(positive)
        wrong += any(most_missed(positive[:n], 300 - n, 0.95) < positive[n:].sum() for n in looks)
    assert wrong <= 5


def test_the_stakes_never_exceed_the_capital():
    for total in (1, 2, 19, 20, 21, 100, 5000):
        assert 0.85 < _stakes(np.arange(1.0, total + 1), total).sum() <= 1


def test_it_tightens_with_each_stretch_of_negatives():
    assert most_missed(np.zeros(0, bool), 40, 0.95) == 40
    bounds = [most_missed(np.arange(n) < 100, 1100 - n, 0.95) for n in (150, 300, 600, 1000, 1100)]
    assert bounds == sorted(set(bounds), reverse=True) and bounds[-1] == 0


def test_it_is_the_most_under_which_the_bet_played_item_by_item_has_not_won():
    positive, unread = np.random.default_rng(0).random(400) < np.geomspace(0.9, 0.001, 400), 150

    def capital(missed):
        left = total = missed + positive.sum()
        staked = np.zeros(len(RATES))
        for number, is_positive in enumerate(positive):
            if not number or positive[number - 1]:
                staked += RATE_SHARES[:, 0] * _stakes(np.array([left]), total)
            chance, rate = left / (unread + len(positive) - number), RATES[:, 0]
            staked *= rate if is_positive else (1 - rate * chance) / (1 - chance)
            left -= is_positive
        return staked.sum()

    survivors = [missed for missed in range(1, 30) if capital(missed) < 20]
    assert survivors == [*range(1, most_missed(positive, unread, 0.95) + 1)] and 0 < len(survivors) < 20


def test_the_usual_target_counts_the_positives_that_were_found_in_other_ways():
    read = np.arange(700) < 100
    assert most_missed(read[100:], 400, 0.95, found_otherwise=100) == most_missed(read, 400, 0.95)
    assert most_missed(read[100:], 400, 0.95) > most_missed(read, 400, 0.95)
