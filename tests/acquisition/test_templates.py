"""Items that differ only in a number do not flood a batch."""

import pandas as pd
import pytest
import torch

from alloop import Project
from alloop.acquisition import picking, templates
from alloop.acquisition.picking import Picker, points_of
from alloop.acquisition.registry import load_strategy
from alloop.acquisition.selectors import without_near_copies
from alloop.acquisition.templates import first_of_template, template
from alloop.models.base import Resources
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from tests.support.helpers import searching
from tests.support.paths import INPUTS

POOL = INPUTS / "templated-near-copies.csv"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Case 7 was updated", "case  56257 was updated", True),
        ("Paid $1,204.50 on 2024-03-01 at 9:15", "Paid $8 on 1/2/25 at 10:00:07", True),
        ("Job 7f3a9c21-04be-4c1d failed", "Job d41d8c98-ffab-3204 failed", True),
        ("Parcel ORD-10442 left", "Parcel X7K2PQ left", True),
        ("订单12已发货", "订单３４５已发货", True),
        ("订单12已发货", "订单12已取消", False),
        ("Order 7 was delivered", "Order 8 was not delivered", False),
        ("My iphone12 broke", "My windows11 broke", False),
        ("404", "500", False),
    ],
)
def test_what_counts_as_one_template(one, other, same):
    assert (template(one) == template(other)) == same


def test_only_the_same_question_on_another_passage_is_a_copy(monkeypatch):
    monkeypatch.setattr(templates, "FEWEST_ITEMS", 2)
    pairs = [
        ("Who won in 1914?", "Ann won in 1914, Bo in 1918."),
        ("Who won in 1918?", "Ann won in 1914, Bo in 1918."),
        ("Who lost?", "Ann won in 1914, Bo in 1918."),
        ("Who lost?", "Cy lost."),
        ("Who won in 2001?", "Ann won in 2001, Bo in 2002."),
        ("Who lost?", "Ann won in 2001, Bo in 2002."),
    ]
    items = pd.DataFrame(pairs, columns=["question", "context"], index=[9, 8, 7, 6, 5, 4])
    assert first_of_template(items, ["question", "context"]).tolist() == [0, 1, 2, 3, 0, 2]


@pytest.mark.parametrize(
    "options", [{}, {"select": "diverse"}, {"strategy": "badge"}, {"strategy": "batchbald"}, None], ids=str
)
def test_notices_take_few_places_in_a_batch(options):
    project = Project("project")
    project.init(POOL, encoder="ngram", test_size=0)
    if options is not None:  # and otherwise it is the cold start
        project.retrain()
    project.acquire(40, to="batch.csv", control=0, **options or {})
    assert 1 <= pd.read_csv("batch.csv")["text"].str.contains("Automatic notice").sum() <= 3


def test_notices_take_few_places_in_a_qa_batch(make_project):
    contexts = pd.read_csv(POOL)["text"]
    rows = pd.DataFrame({"context": contexts}).merge(pd.Series(["What?", "Where?"], name="question"), "cross")
    make_project(rows, task="qa", encoder="bidaf", test_size=0).acquire(40, to="batch.csv", control=0)
    assert 1 <= pd.read_csv("batch.csv")["context"].str.contains("Automatic notice").sum() <= 2


@pytest.fixture
def learner(tmp_path):
    pool = pd.read_csv(POOL).rename_axis("key").reset_index()
    return FrozenLearner(
        Settings(model=ModelSettings(encoder="ngram")), Resources(tmp_path, tmp_path, pool.head), {}
    )


def test_a_few_items_that_match_by_chance_are_no_template(learner):
    rows = pd.read_csv(POOL)
    is_notice = rows["text"].str.contains("notice")
    four, five = (pd.concat([rows[~is_notice], rows[is_notice].head(size)]) for size in (4, 5))
    assert torch.equal(points_of(learner, four), learner.embed(four))
    assert torch.equal(points_of(learner, five)[-5:], learner.embed(five)[[-5] * 5])


def test_a_flood_that_fills_the_whole_shortlist(learner, monkeypatch):
    rows = pd.read_csv(POOL).rename(columns={"label": "value"})
    labeled, pool = rows.dropna(), rows[rows["value"].isna()].assign(key=rows["text"])
    model, strategy = learner.fit(labeled, labeled["value"].tolist(), 0), load_strategy("margin")
    monkeypatch.setattr(picking, "SPARE_CANDIDATES", 0)
    picker, find = Picker(learner, model, 20, 0), searching(model, strategy, [pool])
    assert picker.pick(strategy, "top", find, 20)["text"].str.contains("notice").all()
    picked = picker.pick(strategy, "diverse", find, 4)
    assert picked["key"].nunique() == 4
    assert picked["text"].str.contains("notice").sum() <= 1


def test_copies_fill_in_by_turns():
    points = torch.eye(3)[[0, 0, 0, 0, 1, 1, 2, 1]]
    assert without_near_copies(points, at_least=2, at_most=5).tolist() == [0, 4, 6]
    assert without_near_copies(points, at_least=6, at_most=7).tolist() == [0, 4, 6, 1, 5, 2]
