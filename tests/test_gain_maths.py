"""The estimate of the gain, on synthetic scores whose true curve is known, and on tables of items."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.extrapolation import Sizes, estimate_gain
from alloop.evaluation.gain.near_ties import Outcomes, tie_share
from alloop.evaluation.gain.random_sample import RandomSample, answered_prefix
from alloop.evaluation.intervals import Resampler

SIZES = Sizes(small=135, large=405, today=1000)
TESTED, EVALUATED = 333, 540
RESAMPLER = Resampler(pd.Series(range(EVALUATED)), np.ones(EVALUATED), seed=0)


def estimate(active, large, small, sizes=SIZES):
    weights = (np.arange(EVALUATED) < TESTED).astype(float)
    return estimate_gain(active[:TESTED], large, np.array(small), sizes, weights, RESAMPLER)


def without_noise(error_at, active_error, sizes=SIZES):
    active, large, small = (
        np.full(EVALUATED, 1 - error)
        for error in (active_error, error_at(sizes.large), error_at(sizes.small))
    )
    return estimate(active, large, [small] * 4, sizes)


def curve(large_error, exponent, kept):
    def error_at(labels):
        power = exponent * (kept if labels > SIZES.large else 1)
        odds = large_error / (1 - large_error) * (labels / SIZES.large) ** -power
        return odds / (1 + odds)

    return error_at


@given(st.floats(0.05, 0.9), st.floats(0.02, 0.3), st.integers(300, 4000))
def test_a_curve_of_the_assumed_shape_gives_the_exact_gain_and_labels(exponent, error, needed):
    error_at = curve(error, exponent, kept=0.65)
    found = without_noise(error_at, error_at(needed))
    assert found.gain == pytest.approx(error_at(1000) - error_at(needed), abs=1e-9)
    assert (found.labels, found.random_labels) == (1000, needed)


@pytest.mark.parametrize("small_error", [0.2, 0.1])
def test_a_flat_or_falling_curve_is_carried_on_flat_and_gives_no_count_of_labels(small_error):
    found = without_noise({SIZES.small: small_error, SIZES.large: 0.2}.get, 0.15)
    assert (found.gain, found.random_labels) == (pytest.approx(0.05), None)


@pytest.mark.parametrize("worth", [0, 300, 1000])
def test_whatever_the_given_labels_are_worth_random_picks_claim_no_gain(worth):
    def error_at(labels):
        return 3 * (labels + worth) ** -0.4

    sizes = Sizes(small=135, large=405, today=1000, start=1000)
    found = without_noise(error_at, error_at(1000), sizes)
    assert found.labels == 2000
    assert found.low < 0 < found.high


@pytest.mark.parametrize("gain", [0, 0.05])
@pytest.mark.parametrize(
    ("kept", "bias", "least"), [(0.65, 0.006, 0.92), (0.45, 0.02, 0.9), (0.85, 0.02, 0.9)]
)
def test_the_interval_covers_the_true_gain_though_a_curve_flattens_more_or_less(gain, kept, bias, least):
    generator, error_at = np.random.default_rng(0), curve(0.27, 0.5, kept)

    def campaign():
        hardness = generator.random(EVALUATED)

        def scores(error):  # models agree on most items
            own = np.where(generator.random(EVALUATED) < 0.3, generator.random(EVALUATED), hardness)
            return (own > error).astype(float)

        folds = np.arange(EVALUATED) % 4
        small = [np.where(folds == fold, np.nan, scores(error_at(SIZES.small))) for fold in range(4)]
        return estimate(scores(error_at(1000) - gain), scores(error_at(SIZES.large)), small)

    found = pd.DataFrame(vars(campaign()) for _ in range(200))
    assert found["gain"].mean() == pytest.approx(gain, abs=bias)
    assert least <= ((found["low"] <= gain) & (gain <= found["high"])).mean() < 1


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
    assert len(answered_prefix(items.assign(order=items.index), "control")) == size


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
    return items.assign(state=np.where(items["picked_by"] == "given", "unlabeled", "labeled"))


def sample_of(items, first_round=1):
    test = items.query("lane == 'test' and state == 'labeled'")
    return RandomSample.of_lane(items, Arms.of(items, first_round, 0), test, np.ones(len(test)), 0)


def trained_on(sample):
    return pd.concat(fit.drawn for fit in sample.large + sample.small).drop_duplicates("key")


@pytest.mark.parametrize("group_size", [1, 5])
def test_no_model_is_scored_on_a_group_that_it_saw_or_trains_on_a_pick(group_size):
    sample = sample_of(campaign_items(group_size))
    for fit in sample.large + sample.small:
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
