"""The papers' scores, against values worked out without the code under test."""

from collections import Counter
from math import log
from statistics import pvariance

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from alloop.acquisition import Samples, representative, scores
from alloop.acquisition.registry import load_strategy


def voting(votes, classes):
    """One item whose samples vote for these classes."""
    return (torch.nn.functional.one_hot(torch.tensor(votes), classes) * 3.0).softmax(1)[None]


def test_mc_variance_is_equation_3():
    # The mean of the squares is 0.42 and the squared mean 0.36.
    assert scores.mc_variance(torch.tensor([[[0.9], [0.6], [0.3]]])).item() == pytest.approx(0.06)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=2, max_size=20))
def test_mc_variance_sums_over_the_parts(samples):
    expected = sum(pvariance(part) for part in zip(*samples, strict=True))
    assert scores.mc_variance(torch.tensor([samples], dtype=torch.float64)).item() == pytest.approx(expected)


def test_dropout_entropy_has_no_mask_up_to_ten_classes():
    assert scores.dropout_entropy(voting(range(10), 10)).item() == pytest.approx(log(10))
    assert scores.dropout_entropy(voting([0, 0, 1, 2], 3)).item() == pytest.approx(1.5 * log(2))


def test_dropout_entropy_masks_all_but_two_thirds_of_the_classes():
    # Eight classes with two votes each stay; the four with one vote go.
    assert scores.dropout_entropy(voting([*range(12), *range(8)], 12)).item() == pytest.approx(log(8))


@given(st.integers(2, 30), st.integers(0, 1000))
def test_dropout_entropy_follows_the_four_steps(classes, seed):
    probs = torch.rand(1, 50, classes, generator=torch.Generator().manual_seed(seed))
    votes = Counter(row.index(max(row)) for row in probs[0].tolist())
    bins = [size for _, size in votes.most_common(round(classes * 2 / 3) if classes > 10 else classes)]
    expected = -sum(size / sum(bins) * log(size / sum(bins)) for size in bins)
    assert scores.dropout_entropy(probs).item() == pytest.approx(expected)


def test_unanimous_items_are_ordered_by_closeness_and_stay_below_any_split_vote():
    def item(*first_class):
        return [[p, 1 - p] for p in first_class]

    probs = torch.tensor(
        [item(*[0.999] * 99, 0.49), item(*[0.51] * 100), item(*[0.9] * 100), item(*[0.999] * 100)]
    )
    ranked = load_strategy("dropout-entropy").score(Samples(probs, probs[..., :1])).tolist()
    assert ranked[0] > ranked[1] > ranked[2] > ranked[3] > 0


def test_the_mask_is_an_option():
    probs = voting(range(20), 20)
    score = load_strategy("dropout-entropy", {"kept_share": 0.25}).score(Samples(probs, probs[..., :1]))
    assert score.item() == pytest.approx(log(5))


@given(st.integers(0, 1000), st.integers(1, 6))
def test_representative_picks_match_a_full_posterior_update(seed, k):
    generator = torch.Generator().manual_seed(seed)
    points, doubts = (
        torch.randn(12, 3, generator=generator).double(),
        torch.rand(12, generator=generator) + 0.01,
    )
    directions, weights = torch.nn.functional.normalize(points), doubts.double()
    covariance, expected = (2 * (directions @ directions.T - 1)).exp(), []
    for _ in range(k):
        after = {
            r: covariance - covariance[r].outer(covariance[r]) / (covariance[r, r] + 0.1) for r in range(12)
        }
        gains = {
            row: weights[row].sqrt()
            * (weights * (covariance - new).diagonal())[torch.arange(12) != row].sum()
            for row, new in after.items()
            if row not in expected
        }
        expected.append(max(gains, key=gains.get))
        covariance = after[expected[-1]]
    assert representative.most_representative(points.float(), doubts, k) == sorted(expected)


@pytest.mark.parametrize("k", [4, 90, 120])
def test_a_long_shortlist_is_split_and_every_cluster_still_speaks(monkeypatch, k):
    monkeypatch.setattr(representative, "CELL", 30)
    generator = torch.Generator().manual_seed(0)
    centres = torch.tensor([[9.0, 3, 0], [9, -3, 0], [-9, 0, 3], [-9, 0, -3]]).repeat(30, 1)
    rows = representative.most_representative(
        centres + 0.1 * torch.randn(120, 3, generator=generator), torch.ones(120), k
    )
    assert len(set(rows)) == k and {row % 4 for row in rows} == {0, 1, 2, 3}
