"""Any metric that adds up counts gets the right value, weights and interval."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from alloop.evaluation.intervals import Resampler
from alloop.settings import Settings
from alloop.tasks.classification.task import Classification
from alloop.tasks.metric import Counts

classes = st.sampled_from("1234")


@given(st.lists(st.tuples(classes, classes, st.floats(0.1, 9)), min_size=1, max_size=30))
def test_accuracy_and_macro_f1_are_scikit_learns(rows):
    said, gold, weights = map(list, zip(*rows, strict=True))
    scores = Classification(Settings(), {}).metric.scores(
        said, pd.DataFrame({"value": gold}), np.array(weights)
    )
    for name, average in [("accuracy", "micro"), ("macro_f1", "macro")]:
        assert scores[name] == pytest.approx(f1_score(gold, said, average=average, sample_weight=weights))


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.1, 9)), min_size=1, max_size=30))
def test_each_item_contributes_its_own_score_to_a_mean(rows):
    scores, weights = np.array(rows).T
    assert Counts.of(scores).contributions(weights).tolist() == scores.tolist()


def test_with_nothing_to_find_nothing_is_wrong():
    assert Counts.f1([0, 0, 1], [0, 1, 1], [0, 0, 3]).each().tolist() == [1, 0, 0.5]
    assert Counts.f1([0], [0], [0]).value() == 1


def spans(size, draw):
    gold = draw.poisson(draw.choice([0.2, 4], size))
    hits = draw.binomial(gold, draw.beta(3, 1, size))
    return Counts.f1(hits, hits + draw.poisson(0.4, size), gold)


def one_class(size, draw):
    gold = draw.random(size) < 0.15
    said = draw.random(size) < np.where(gold, 0.7, 0.05)
    return Counts.f1(said & gold, said, gold)


@pytest.mark.parametrize("sample", [spans, one_class])
def test_the_interval_of_an_f1_covers_the_truth(sample):
    draw, size = np.random.default_rng(0), 300
    truth, resampler = sample(10**6, draw).value(), Resampler(pd.Series(range(size)), np.ones(size), 0)
    value, low, high = np.array(
        [resampler.score_interval(sample(size, draw).contributions()) for _ in range(500)]
    ).T
    assert 0.92 <= np.mean((low <= truth) & (truth <= high)) <= 0.98
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * value.std(), rel=0.1)
