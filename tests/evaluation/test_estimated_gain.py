"""The estimate of the gain, on synthetic scores whose true curve is known, and on tables of items."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.extrapolation import RandomScores, Sizes, estimate_gain
from alloop.evaluation.gain.near_ties import Outcomes, tie_share
from alloop.evaluation.gain.random_sample import RandomSample, answered_prefix
from alloop.evaluation.intervals import Resampler

SIZES = Sizes(first=10, small=135, large=405, today=1000, pool=10_000, test_labels=333)
TESTED, EVALUATED = 333, 540
RESAMPLER = Resampler(pd.Series(range(EVALUATED)), np.ones(EVALUATED), seed=0)


def estimate(active, large, small, sizes=SIZES, first=None, gap_kept=1.0):
    weights = (np.arange(EVALUATED) < TESTED).astype(float)
    random = RandomScores(np.zeros(EVALUATED) if first is None else first, np.array(small), large)
    return estimate_gain(active[:TESTED], random, sizes, weights, RESAMPLER, gap_kept)


def without_noise(error_at, active_error, sizes=SIZES, gap_kept=1.0):
    active, large, small, first = (
        np.full(EVALUATED, 1 - error)
        for error in (active_error, error_at(sizes.large), error_at(sizes.small), error_at(sizes.first))
    )
    return estimate(active, large, [small] * 4, sizes, first, gap_kept)


def curve(large_error, exponent, kept, names_worth=0):
    def error_at(labels):
        distance = np.log((SIZES.today + names_worth) / (SIZES.small + names_worth)) / 2
        power = exponent * (kept**distance if labels > SIZES.large else 1)
        growth = (labels + names_worth) / (SIZES.large + names_worth)
        odds = large_error / (1 - large_error) * growth**-power
        return odds / (1 + odds)

    return error_at


def needed_range(found):
    spent = found.labels + found.test_labels
    return spent + found.saved_low, np.inf if found.saved_high is None else spent + found.saved_high


@settings(max_examples=20, deadline=None)
@given(st.floats(0.2, 0.9), st.floats(0.02, 0.15), st.integers(300, 4000))
def test_a_curve_of_the_assumed_shape_gives_the_exact_gain_and_a_range_around_the_labels(
    exponent, error, needed
):
    error_at = curve(error, exponent, kept=0.45)
    found = without_noise(error_at, error_at(needed))
    assert found.gain == pytest.approx(error_at(1000) - error_at(needed), abs=1e-6)
    fewest, most = needed_range(found)
    assert fewest <= needed <= most
    assert found.random_labels == (pytest.approx(needed, rel=0.03) if found.low > 0 else None)
    assert (fewest >= 1000) == (found.low > 0)


def test_a_gain_smaller_than_the_cost_of_the_test_labels_is_no_saving():
    error_at = curve(0.45, 0.8, kept=0.9)
    paid, free = (without_noise(error_at, error_at(1800), replace(SIZES, test_labels=n)) for n in (900, 0))
    assert paid.low > 0 > paid.saved_low
    assert paid.saved_low + 900 == free.saved_low > 0


@pytest.mark.parametrize("small_error", [0.2, 0.1])
def test_a_flat_or_falling_curve_is_carried_on_flat_and_gives_no_upper_end(small_error):
    found = without_noise({SIZES.first: 0.5, SIZES.small: small_error, SIZES.large: 0.2}.get, 0.15)
    assert (found.gain, found.random_labels, found.saved_high) == (pytest.approx(0.05), None, None)


def test_random_picks_are_never_said_to_need_more_labels_than_the_pool_has():
    found = without_noise(curve(0.3, 0.3, kept=0.65), 0.02, replace(SIZES, pool=1500))
    assert needed_range(found) == (1500, np.inf)


def test_a_curve_that_starts_flat_on_the_classes_names_does_not_flatter_the_picks():
    error_at = curve(0.45, 0.5, kept=0.9, names_worth=170)
    named = without_noise(error_at, error_at(1000), replace(SIZES, classes=77))
    assert named.gain == pytest.approx(0, abs=1e-4)
    assert without_noise(error_at, error_at(1000)).gain > 0.015  # where no name can explain it


def test_names_that_teach_nothing_are_given_no_worth():
    error_at = curve(0.45, 0.7, kept=0.9)
    assert without_noise(error_at, error_at(1000), replace(SIZES, classes=77)).gain == pytest.approx(
        0, abs=1e-4
    )


def test_what_part_credit_takes_from_a_gain_is_given_back():
    error_at = curve(0.15, 0.5, kept=0.45)
    assert without_noise(error_at, error_at(1000) - 0.04, gap_kept=0.8).gain == pytest.approx(0.05)


@pytest.mark.parametrize("worth", [0, 300, 1000])
def test_whatever_the_given_labels_are_worth_random_picks_claim_no_gain(worth):
    def error_at(labels):
        return min(0.9, 3 * (labels + worth) ** -0.4)

    found = without_noise(error_at, error_at(1000), replace(SIZES, start=1000))
    assert found.labels == 2000
    assert found.low < 0 < found.high


# Random picks need `needed` labels for the score that the user has with 1,000.
@pytest.mark.parametrize(
    ("needed", "error", "kept", "names_worth"),
    [(1000, 0.27, 0.45, 0), (1000, 0.27, 0.85, 0), (1000, 0.42, 0.95, 170), (2200, 0.42, 0.95, 170)],
)
def test_the_ranges_hold_the_true_gain_and_saving_whatever_the_curves_shape(needed, error, kept, names_worth):
    generator, error_at = np.random.default_rng(0), curve(error, 0.55, kept, names_worth)
    sizes = replace(SIZES, classes=77 if names_worth else 6)

    def campaign():
        hardness = generator.random(EVALUATED)

        def scores(labels):  # models agree on most items
            own = np.where(generator.random(EVALUATED) < 0.15, generator.random(EVALUATED), hardness)
            return (own > error_at(labels)).astype(float)

        folds = np.arange(EVALUATED) % 4
        small = [np.where(folds == fold, np.nan, scores(sizes.small)) for fold in range(4)]
        return estimate(scores(needed), scores(sizes.large), small, sizes, scores(sizes.first))

    gain, found = error_at(1000) - error_at(needed), [campaign() for _ in range(60)]
    assert np.mean([each.gain for each in found]) == pytest.approx(gain, abs=0.02)
    assert np.mean([each.low <= gain <= each.high for each in found]) >= 0.93
    assert np.mean([each.high - each.low for each in found]) < 0.16
    assert np.mean([fewest <= needed <= most for fewest, most in map(needed_range, found)]) >= 0.93


def test_models_on_separate_draws_that_differ_widen_the_interval():
    def width(spread):
        small = [np.full(EVALUATED, 0.6 + side * spread) for side in (-1, 1, -1, 1)]
        found = estimate(np.full(EVALUATED, 0.85), np.full(EVALUATED, 0.75), small)
        return found.high - found.low

    assert width(0.05) > 2 * width(0)


def of_margins(margins):
    return Outcomes((margins > 0) * 1.0, abs(margins), (margins <= 0) * 1.0, abs(margins))


def test_near_ties_keep_most_of_the_gap_between_two_models_and_cut_its_noise():
    generator = np.random.default_rng(0)
    shared = generator.normal(1, 1, 100_000)
    models = [shared + lift + generator.normal(0, 0.3, len(shared)) for lift in (0.1, 0)]
    better, worse = (of_margins(margins) for margins in models)
    ties = tie_share(better.scores)
    plain, credited = better.scores - worse.scores, better.credit(ties) - worse.credit(ties)
    assert 0.75 * plain.mean() < credited.mean() < plain.mean()
    assert credited.var() < plain.var() / 4


def test_part_credit_goes_at_most_half_of_the_way_to_the_rivals_score():
    gaps = np.array([0.0, 1, 2, 3, 4])
    outcomes = Outcomes(np.full(5, 0.2), gaps, np.full(5, 0.6), gaps)
    assert outcomes.credit(0.5) == pytest.approx([0.4, 0.3, 0.2, 0.2, 0.2])


def test_scores_without_margins_and_perfect_models_get_no_part_credit():
    assert Outcomes(np.array([0.4, 1]), *np.zeros((3, 2))).credit(0.25).tolist() == [0.4, 1]
    perfect = of_margins(np.arange(1.0, 10))
    assert perfect.credit(tie_share(perfect.scores)).tolist() == [1] * 9


@pytest.mark.parametrize(
    ("order", "size"),
    [
        ("ccpc.p", 4),  # a pick counts only where random would have drawn it too
        ("cccccoccp.c...p", 9),
        ("coooocc", 1),  # too much of it is unanswered
        ("cspc", 3),
        (".ppp", 0),
    ],
)
def test_the_random_order_is_a_sample_as_far_as_it_is_nearly_all_answered(order, size):
    kinds = {"c": ("labeled", "control"), "p": ("labeled", "margin"), "o": ("out", "control")}
    kinds |= {"s": ("skipped", "control"), ".": ("unlabeled", "given")}
    items = pd.DataFrame([kinds[letter] for letter in order], columns=["state", "picked_by"])
    assert (
        len(answered_prefix(items.assign(order=items.index, drawn=items["picked_by"] == "control"))) == size
    )


def campaign_items(group_size=1, segment=1):
    """Of 4,000 items, 300 test items, 200 control items and 800 picks are labelled."""
    generator = np.random.default_rng(segment)
    items = pd.DataFrame({"order": generator.random(4000), "segment": segment, "round": 1})
    items["key"] = [f"{segment}-{number}" for number in items.index]
    items["group"] = [f"{segment}-{number // group_size}" for number in items.index]
    items["lane"] = np.where(items.index < 800, "test", "train")
    place = items.groupby("lane")["order"].rank()
    test, train = items["lane"] == "test", items["lane"] == "train"
    reasons = {
        "test": test & (place <= 300),
        "control": train & (place <= 200),
        "margin": train & (place > 2400),
    }
    items["picked_by"] = np.select(list(reasons.values()), list(reasons), "given")
    items["drawn"] = items["picked_by"].isin(["control", "test"])
    return items.assign(state=np.where(items["picked_by"] == "given", "unlabeled", "labeled"))


def sample_of(items, first_round=1):
    test = items.query("lane == 'test' and state == 'labeled'")
    return RandomSample.of_lane(items, Arms.of(items, first_round, 0), test, np.ones(len(test)), 0)


def trained_on(sample):
    return pd.concat(fit.drawn for fit in sample.large + sample.small).drop_duplicates("key")


@pytest.mark.parametrize("group_size", [1, 5])
def test_no_model_is_scored_on_a_group_that_it_saw_or_trains_on_a_pick(group_size):
    sample = sample_of(campaign_items(group_size))
    for fit in [*sample.large, *sample.small, sample.first]:
        assert set(fit.drawn["group"]).isdisjoint(sample.evaluation["group"][fit.scored])
    assert (sum(fit.scored for fit in sample.large) == 1).all()
    assert pd.concat(fit.drawn for fit in sample.small)["key"].is_unique
    assert set(trained_on(sample)["picked_by"]) == {"control", "test"}


def test_a_test_file_is_never_trained_on():
    items = campaign_items()
    test = items.query("picked_by == 'test'")
    sample = RandomSample.of_own_test(items, Arms.of(items, 1, 0), test, 0)
    assert set(trained_on(sample)["picked_by"]) == {"control"}
    assert sample.evaluation.equals(test)


def test_hand_picked_labels_in_the_lane_are_not_taken_for_random_ones():
    items = campaign_items()
    items.loc[(items["lane"] == "test") & (items["order"] > 0.9), ["state", "round"]] = "labeled", 0
    assert set(trained_on(sample_of(items))["picked_by"]) == {"control", "test"}


def test_test_items_of_a_finished_segment_are_not_what_random_would_draw():
    finished = campaign_items().assign(state="labeled", round=0)
    sample = sample_of(pd.concat([finished, campaign_items(segment=2)], ignore_index=True))
    assert set(trained_on(sample)["segment"]) == {2}
    # The control items are all from the second, which must not weigh more for it.
    by_segment = pd.DataFrame({"all": sample.weights, "test": sample.test_weights})
    by_segment = by_segment.groupby(sample.evaluation["segment"].to_numpy()).sum()
    assert by_segment["all"].tolist() == pytest.approx(by_segment["test"].tolist())
