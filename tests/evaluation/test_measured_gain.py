"""The two arms of the curve, their intervals and the verdict."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.random_sample import RandomSample
from alloop.evaluation.gain.verdict import verdict
from alloop.evaluation.intervals import NO_VARIANCE, Resampler, Variance


def resampler(groups):
    return Resampler(pd.Series(groups), np.ones(len(groups)), seed=0)


def test_the_random_arm_passes_over_skips_and_ends_at_the_first_unanswered():
    rows = [("labeled", 2), ("skipped", 1), ("labeled", 0), ("labeled", 1), ("out", 2), ("labeled", 1)]
    items = pd.DataFrame(rows, columns=["state", "round"]).assign(
        key=list("abcdef"), order=range(6), lane="train", picked_by="random"
    )
    arms = Arms.of(items, first_round=1, seed=0)
    assert arms.random_at(arms.random_end)["key"].tolist() == ["c", "a", "d"]
    assert arms.active_at(4)["round"].tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize("right", [0, 320, 400])
def test_independent_items_give_wilsons_interval(right):
    _, *interval = resampler(range(400)).score_interval((np.arange(400) < right).astype(float))
    assert interval == pytest.approx(binomtest(right, 400).proportion_ci(method="wilson"), abs=0.003)


def test_items_that_move_together_count_once():
    scores = (np.arange(50) < 35).astype(float)
    grouped = resampler(np.arange(500) // 10).score_interval(scores.repeat(10))
    assert grouped == pytest.approx(resampler(range(50)).score_interval(scores))


def test_training_variance_widens_the_gap_however_large_the_test_set():
    first, second = (np.random.default_rng(seed).random(5000) < 0.8 for seed in (1, 2))
    intervals = resampler(range(5000))
    gap, low, _ = intervals.gap_interval(first * 1.0, second * 1.0, NO_VARIANCE)
    assert gap - low == pytest.approx(1.96 * (0.32 / 5000) ** 0.5, rel=0.1)
    gap, low, _ = intervals.gap_interval(first * 1.0, second * 1.0, Variance(0.03**2, 5))
    assert gap - low > 1.96 * 2**0.5 * 0.03


@pytest.mark.parametrize(
    ("low", "high", "model_picks", "words"),
    [
        (0.01, 0.05, 50, "the picks beat random"),
        (-0.05, -0.01, 50, "the picks lost to random"),
        (-0.01, 0.05, 50, "no clear difference"),
        (-0.002, 0.05, 50, "no clear difference"),
        (-0.05, 0.002, 50, "no clear difference"),
        (0.01, 0.05, 0, "the picks beat random"),
    ],
)
def test_the_verdict_claims_only_what_the_interval_shows(low, high, model_picks, words):
    point = {
        "segment": 1,
        "labels": 60,
        "metric": "accuracy",
        "overlap": 0.2,
        "value": (low + high) / 2,
        "low": low,
        "high": high,
    }
    curve = pd.DataFrame(
        point | {"arm": ["active", "gap"], "model_picks": model_picks, "cold_start_picks": 50 - model_picks}
    )
    assert words in verdict(curve, None)
    assert ("says nothing about a model's picks" in verdict(curve, None)) == (not model_picks)


@pytest.mark.parametrize("lane", [False, True])
def test_a_late_round_mostly_needs_no_new_random_model(lane):
    def fits(labels):
        order = np.arange(10_000)
        control, tested = order < labels // 5, order >= 9500
        items = pd.DataFrame({"key": order.astype(str), "order": order, "segment": 1}).assign(
            round=np.where(control, order // 50, (9500 - order) // 200) + 1,
            group=lambda rows: rows["key"],
            lane=np.where(tested, "test", "train"),
            drawn=control | tested,
            picked_by=np.select([control, tested], ["control", "test"], "margin"),
            state=np.where(control | (order >= 9500 - labels * 4 // 5), "labeled", "unlabeled"),
        )
        arms, test = Arms.of(items, 1, 0), items[tested]
        weights = [np.ones(500)] if lane else []
        sample = (RandomSample.of_lane if lane else RandomSample.of_own_test)(items, arms, test, *weights, 0)
        furthest = max(filter(arms.compared_at, arms.budgets()))
        assert labels / 5 / 1.1 < furthest <= labels / 5
        return furthest, *(tuple(fit.drawn["key"]) for fit in sample.large + sample.small)

    assert fits(5600) == fits(5850) != fits(6100)
