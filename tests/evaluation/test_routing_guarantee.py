"""The maths of routing, against closed forms and against populations whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom, binomtest

from alloop.evaluation.routing.decision import Certifier, Population, independent
from alloop.evaluation.routing.guarantee import EVERYTHING, NOTHING, Calibration

GRID = np.linspace(0, 1, 2001)
# The chance that an item with this score is wrong.
RISKS = {
    "rising": lambda score: 0.3 * score**2,
    "just too high everywhere": lambda score: np.full_like(score, 0.052),
    "worst where surest": lambda score: 0.09 - 0.07 * score,
    "a bump": lambda score: 0.02 + 0.2 * (abs(score - 0.3) < 0.08),
}


def drawn(risk, size, generator):
    scores = generator.random(size)
    return Calibration.of(scores, generator.random(size) >= risk(scores))


def flawless(size):
    return Calibration.of(np.arange(size, dtype=float), np.ones(size, bool))


@pytest.mark.parametrize("risk", RISKS.values(), ids=RISKS)
def test_the_target_is_missed_no_more_often_than_the_confidence_allows(risk):
    generator = np.random.default_rng(0)
    thresholds = [drawn(risk, 600, generator).threshold(0.95, 0.9) for _ in range(300)]
    misses = sum(t != NOTHING and risk(GRID[t >= GRID]).mean() > 0.05 for t in thresholds)
    assert binomtest(misses, 300, 0.1, alternative="greater").pvalue > 0.05


def test_it_automates_nearly_as_much_as_could_be():
    generator = np.random.default_rng(0)
    thresholds = [drawn(RISKS["rising"], 3000, generator).threshold(0.95, 0.95) for _ in range(20)]
    assert 0.6 < np.median(thresholds) < 0.5**0.5  # where the true error reaches 5%


def test_59_right_answers_certify_95_percent_and_58_do_not():
    assert 0.95**59 < 0.05 < 0.95**58
    assert flawless(59).threshold(0.95, 0.95) == EVERYTHING
    assert flawless(58).threshold(0.95, 0.95) == NOTHING
    assert flawless(0).threshold(0.95, 0.95) == NOTHING


def test_a_few_wrong_labels_among_the_surest_do_not_end_it():
    right = np.ones(2000, bool)
    right[:6] = False
    assert Calibration.of(np.arange(2000.0), right).threshold(0.95, 0.95) == EVERYTHING


def test_lost_items_count_as_sure_mistakes_without_ending_it():
    scores, right = np.arange(490.0), np.ones(490, bool)
    assert Calibration.of(scores, right, lost=10).tally(0) == (11, 10)
    assert Calibration.of(scores, right, lost=10).threshold(0.95, 0.95) == EVERYTHING
    assert Calibration.of(scores, right, lost=25).threshold(0.95, 0.95) == NOTHING


def test_equal_scores_stand_or_fall_together():
    right = np.arange(1000) < 800  # in an order that would flatter a cut through the tie
    assert Calibration.of(np.zeros(1000), right).threshold(0.95, 0.95) == NOTHING


@given(st.integers(1, 300), st.floats(0, 1), st.floats(0.5, 0.99))
def test_the_lower_bound_is_clopper_and_pearsons(size, share, confidence):
    right = round(share * size)
    exact = binomtest(right, size, alternative="greater").proportion_ci(confidence).low
    calibration = Calibration.of(np.zeros(size), np.arange(size) < right)
    assert calibration.lowest_accuracy(0, confidence) == pytest.approx(exact, abs=1e-6)


def test_the_errors_left_in_a_finite_pool_stay_within_their_bound():
    generator, risk, errors = np.random.default_rng(1), RISKS["rising"], []
    for _ in range(150):
        threshold = drawn(risk, 200, generator).finishing_threshold(20, 400, 0.9)
        errors.append(drawn(risk, 400, generator).tally(threshold)[1])
    assert binomtest(sum(np.array(errors) > 20), 150, 0.1, alternative="greater").pvalue > 0.05
    assert np.median(errors) > 8


@pytest.mark.parametrize(
    "decide",
    [
        lambda items, calibration, pool: Certifier(calibration, 0.9, pool).for_target(items, 0.9),
        lambda items, calibration, pool: Certifier(calibration, 0.9, pool).for_share(items, 0.5),
    ],
    ids=["target", "share"],
)
def test_an_audit_of_one_pool_breaks_its_bound_as_seldom_as_it_says(decide):
    generator, broken = np.random.default_rng(2), 0
    pool = pd.DataFrame({"key": np.arange(300).astype(str), "score": generator.random(300)})
    pool["right"] = generator.random(300) > 0.4
    for _ in range(200):
        pool = pool.sample(frac=1, random_state=generator)
        audit, rest = pool[:100], pool[100:]
        calibration = Calibration.of(audit["score"].to_numpy(), audit["right"].to_numpy())
        decision = decide(rest, calibration, Population(300, 200, 300))
        broken += (~rest["right"][decision.auto]).sum() > (decision.most_errors or 0)
    assert broken > 0 and binomtest(broken, 200, 0.1, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize(("verdicts", "kept"), [("+++-+--+---", 5), ("-+++", 4), ("--+-+-", 0)])
def test_an_audit_automates_no_stretch_that_is_mostly_wrong(verdicts, kept):
    scores = np.arange(len(verdicts), dtype=float)
    items, audit = pd.DataFrame({"key": "k", "score": scores}), np.array(list(verdicts)) == "+"
    pool = Population(1000, len(items), 1000)  # the target alone would allow them all
    decision = Certifier(Calibration.of(scores, audit), 0.95, pool).for_target(items, 0.9)
    assert decision.auto.sum() == kept and decision.met == bool(kept)


def test_advice_after_a_failure_comes_true():
    assert flawless(flawless(40).items_needed(0.95, 0.95)).threshold(0.95, 0.95) == EVERYTHING
    hopeless = Calibration.of(np.arange(400.0), np.arange(400) % 5 > 0)
    assert hopeless.items_needed(0.95, 0.95) is None


@pytest.mark.parametrize("apart", [False, True])
def test_advice_after_a_pool_fails_comes_true(apart):
    assert flawless(40).finishing_threshold(20, 2000, 0.95) == NOTHING
    size = flawless(40).items_to_finish(20, 2000, 0.95, apart=apart)
    others = 2000 if apart else 2040 - size
    assert flawless(size).finishing_threshold(20, others, 0.95) == EVERYTHING
    assert flawless(size // 3).finishing_threshold(20, others, 0.95) == NOTHING
    hopeless = Calibration.of(np.arange(400.0), np.arange(400) % 2 > 0)
    assert hopeless.items_to_finish(20, 2000, 0.95, apart=apart) is None


@pytest.mark.parametrize(("size", "errors", "others"), [(500, 19, 3500), (30, 0, 7), (60, 55, 900)])
def test_the_bound_for_a_pool_is_a_beta_binomial_quantile(size, errors, others):
    expected = betabinom.ppf(0.97, others, errors + 1, size - errors)
    assert flawless(size).most_errors(errors, others, 0.97) == expected


def test_a_group_counts_once_and_an_oversampled_segment_is_thinned():
    test = pd.DataFrame({"key": [f"k{n}" for n in range(3000)], "group": [f"g{n // 3}" for n in range(3000)]})
    chosen = test[independent(test, np.repeat([4.0, 1.0], 1500), seed=0)]
    assert chosen["group"].is_unique
    assert (chosen.index < 1500).sum() == 500
    assert 100 < (chosen.index >= 1500).sum() < 150
