"""The head that is trained with its dropout: its maths, and every verb over it."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from alloop import Predictor, Project
from alloop.models.device import seeded
from alloop.models.linear.head import Features, LinearHead
from alloop.papers.heads import dropout
from alloop.papers.heads.descent import Schedule, descend, dropped_out, gradients
from tests.support.helpers import CLASSIFIER_STRATEGIES, configure


def features_of(dense, ngrams):
    return Features(dense, sparse.csr_array(ngrams.numpy()))


@given(st.integers(0, 1000))
def test_the_gradients_are_autograds(seed):
    draw = seeded(seed)
    dense, ngrams = torch.randn(5, 6, generator=draw), torch.randn(5, 9, generator=draw).relu()
    wanted = torch.rand(5, 3, generator=draw)
    weights = [torch.randn(*shape, generator=draw, requires_grad=True) for shape in [(6, 3), (9, 3), (3,)]]
    loss = -(wanted * (dense @ weights[0] + ngrams @ weights[1] + weights[2]).log_softmax(1)).sum()
    found = gradients(LinearHead(*weights), features_of(dense, ngrams), wanted)
    torch.testing.assert_close(found, torch.autograd.grad(loss, weights))


@given(st.floats(0.05, 0.9), st.integers(0, 1000))
def test_each_row_drops_its_own_share_and_keeps_its_mean(rate, seed):
    ones = features_of(torch.ones(100, 100), torch.ones(100, 100))
    kept = dropped_out(ones, rate, np.random.default_rng(seed))
    for block in (kept.dense.numpy(), kept.sparse.toarray()):
        assert (block == 0).mean() == pytest.approx(rate, abs=0.025)
        assert block.max() == pytest.approx(1 / (1 - rate))
        assert len(np.unique(block, axis=0)) > 50
    assert ones.dense.min() == ones.sparse.min() == 1


def test_a_head_does_best_under_the_dropout_that_it_was_trained_with():
    targets = torch.arange(200) % 2
    dense = (2.0 * targets[:, None] - 1 + torch.randn(200, 4, generator=seeded(0))) / 4
    features, wanted = features_of(dense, torch.empty(200, 0)), torch.eye(2)[targets]
    plain, hardened = (descend(features, wanted, Schedule(200, 0.02, rate, 1.0), 0) for rate in (0.0, 0.6))

    def loss(head, rate):
        logits = head.with_dropout(rate, 50, seeded(1)).logits(features)
        return -logits.log_softmax(2)[torch.arange(200), :, targets].mean()

    assert loss(hardened, 0.6) < 0.8 * loss(plain, 0.6)
    assert loss(plain, 0.0) < 0.8 * loss(hardened, 0.0)


@pytest.mark.parametrize("classes", [2, 300])
def test_descent_settles_on_the_shares_of_rows_that_are_all_alike(classes):
    features = features_of(torch.full((500, 20), 0.2), torch.full((500, 25), 0.2))
    wanted = torch.eye(classes)[(torch.arange(500) % 5 == 0).long()]
    head = descend(features, wanted, Schedule(dropout.EPOCHS, dropout.RATE, 0.3, 0.6), seed=0)
    assert head.logits(features)[0].softmax(0)[:2].tolist() == pytest.approx([0.8, 0.2], abs=0.1)


def test_a_guessed_row_is_scored_by_a_head_that_never_saw_it():
    # Each unlabeled row has an n-gram of its own, which says nothing unless its guess was trained on.
    shared = torch.eye(2)[torch.arange(50) % 2]
    features = features_of(torch.empty(50, 0), torch.hstack([shared, torch.eye(50)]))
    solver = dropout.DropoutFit(features, torch.arange(20) % 2, 2, hints=0, dropout=0.3, seed=0)
    head, echoes = solver.refit(solver.supervised().logits(features)[20:], 0 * features.sparse)
    strangers = features_of(torch.empty(30, 0), torch.hstack([shared[20:], torch.zeros(30, 50)]))

    def lead(logits):
        return (logits * (2 * shared[20:] - 1)).sum(1).mean().item()

    own, expected = head.logits(features)[20:], lead(head.logits(strangers))
    assert lead(own - echoes) == pytest.approx(expected, abs=1e-3)
    assert lead(own) > expected + 0.01


def test_every_verb_from_one_label_to_an_exported_model(make_project, messages, label_round, monkeypatch):
    monkeypatch.setattr(dropout, "JUDGED_ROWS", 1)  # one fold, since the curve and review fit many heads
    rows = messages[:150]
    project = make_project(rows.drop(columns="label"), labels=sorted(set(messages["label"])), test_size=20)
    configure(project, "model", head="dropout", samples=10)
    label_round(project, 1)
    assert project.retrain().labels == 1
    label_round(project, 80)
    assert project.retrain().metrics["accuracy"] > 0.6
    for name in CLASSIFIER_STRATEGIES:
        assert project.acquire(5, strategy=name, control=0, dry_run=True).picked_by[name] >= 3

    project.merge_classes("side effect", into="new symptom")
    predicted = project.predict()
    assert "side effect" not in set(predicted["prediction"])
    project.export_model("saved")
    alone = Predictor("saved").predict(rows.set_index("id")["text"][predicted["id"]])
    assert alone["prediction"].tolist() == predicted["prediction"].tolist()
    new = rows[["id"]][:20].assign(id=lambda new: "new" + new["id"], text=rows["text"] + " Bye now.")
    expected = project.predict(new)["confidence"].tolist()
    assert Predictor("saved").predict(new)["confidence"].tolist() == pytest.approx(expected, abs=1e-4)
    configure(project, "model", head="ridge")
    assert Project(project.folder).predict().equals(predicted)

    configure(project, "model", head="dropout")
    project.retrain()
    assert (project.route(human_share=0.3)["route"] == "human").mean() == pytest.approx(0.3, abs=0.02)
    project.review(5, to="review.csv")
    assert len(pd.read_csv("review.csv")) == 5
