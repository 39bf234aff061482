"""A class that matters: its model, its weighted test set, screening, and a promise of recall."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from alloop import AlloopError, Predictor, Project, UsageError
from alloop.evaluation.routing.recall import Positives
from alloop.evaluation.weighted_tests import raised_chances
from alloop.loop.watching.watch import Watch
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.texts import fraud_inbox

ROWS = fraud_inbox()


@pytest.fixture
def start(make_project):
    def make(rows=ROWS, **options):
        seeds = rows.assign(label=rows["label"].where(rows.index < 3))
        project = make_project(seeds, **{"positive": "fraud"} | options)
        project.retrain()
        return project

    return make


@pytest.fixture
def turn(label_round):
    def run(project, k, truth=ROWS, **options):
        batch = label_round(project, k, truth, **options)
        return batch, project.retrain()

    return run


def opened(project):
    return Workspace(Folder(project.folder))


def test_a_campaign_finds_the_class_and_scores_it(start, turn, cli):
    project = start()
    assert project.status().train_labels == 3  # none of the few is set aside
    for _ in range(4):
        batch, trained = turn(project, 80)
    assert trained.screening.found > 75 and trained.screening.read == 323 and trained.screening.recall is None
    assert trained.estimate is None and "too few items of the positive class" in trained.verdict
    assert list(trained.metrics) == ["f1", "precision", "recall"] and trained.baseline.answer == "fraud"
    trials = opened(project).trials()
    assert trials.task.metric.support(trials.test) > 2 * len(trials.test) / 15 and len(trials.test) == 80
    assert trials.weights.sum() == pytest.approx(1500, rel=0.35)
    assert (batch.set_index("id")["suggestion"].reindex(trials.test["id"]).dropna() == "").all()

    fresh = fraud_inbox(3000, seed=1)
    project.export_model("model")
    predicted = Predictor("model").predict(fresh)["prediction"]
    true, point = f1_score(fresh["label"] == "fraud", predicted == "fraud"), trained.curve[-1]
    assert true > 0.75 and point.low < true < point.high and point.metric == "f1"
    assert (predicted == fresh["label"]).mean() > 0.95  # the other classes are still told apart
    assert "Found" in cli("-C", project.folder, "status").stdout and project.report().curve

    project.rename_class("fraud", "theft")
    project.merge_classes("billing", into="delivery")
    assert project.status().screening.positive == "theft" and project.acquire(5, dry_run=True).count == 5


def test_a_test_set_with_no_positive_gives_no_score(start, turn):
    project = start()
    _, trained = turn(project, 40, ROWS.assign(label="billing"))
    assert trained.metrics == {} and not trained.curve and "is positive yet" in " ".join(trained.notes)
    assert project.report().curve is None


def test_an_open_or_withdrawn_draw_leaves_the_weights_alone(start, turn):
    project = start()
    turn(project, 100)
    before = opened(project).trials().weights
    project.acquire(100, to="open.csv")
    assert (opened(project).trials().weights == before).all()
    waiting = set(opened(project).snapshot.having("out", "test")["id"])
    project.withdraw()
    assert (opened(project).trials().weights == before).all()
    assert waiting <= set(turn(project, 100)[0]["id"]) and project.status().test_labels == 50
    project.remove(*list(waiting)[:2])
    assert project.retrain().test_items == 48


def test_weights_add_up_to_the_truth():
    random, totals = np.random.default_rng(0), []
    for _ in range(400):
        order, chances = random.random(300), np.zeros(300)
        for power in (2, 8, 1):
            chances = raised_chances(order, chances, np.linspace(0, 1, 300) ** power, chances == 0, 15)
            chances[order >= chances] = 0
        assert (chances > 0).sum() == 45
        totals.append([(1 / part[part > 0]).sum() for part in np.split(chances, 3)])
    assert np.mean(totals, 0) == pytest.approx(100, rel=0.08)


def test_a_class_can_come_to_matter_later(make_project, turn):
    project = make_project(ROWS.drop(columns="label"), labels=["fraud", "billing", "delivery"])
    turn(project, 150)
    settings = project.folder / "alloop.toml"
    settings.write_text(settings.read_text().replace('# positive = "fraud"', 'positive = "Fraud"'))
    with pytest.raises(AlloopError, match="alloop retrain"):
        project.acquire(10, dry_run=True)
    project.retrain()
    assert turn(project, 80)[1].test_items == 60 + 20
    assert opened(project).trials().weights.sum() == pytest.approx(1500, rel=0.3)
    assert project.route(target_accuracy=0.8).attrs["test_items"] < 80  # only the plain start of the draw


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"positive": "frod"}, "The nearest is 'fraud'"),
        ({"positive": "fraud", "task": "multilabel"}, "takes no `positive`"),
        ({"positive": "fraud", "encoder": "cnn"}, "frozen features"),
        ({"positive": "fraud", "label_column": ""}, "--labels fraud,other"),
    ],
)
def test_what_cannot_have_a_positive_class(make_project, options, cause):
    with pytest.raises(UsageError, match=cause):
        make_project(ROWS, **options)
    assert not Path("project/project.json").exists()


def test_what_needs_a_positive_class(trained, start):
    for call in (
        lambda: trained.acquire(5, strategy="relevance", dry_run=True),
        lambda: trained.route(target_recall=0.9),
        lambda: trained.watch(target_recall=0.9),
    ):
        with pytest.raises(UsageError, match="positive"):
            call()
    project = start(name="other")
    for options in ({"control": 0.2}, {"select": "diverse"}):
        with pytest.raises(UsageError, match="Screening"):
            project.acquire(5, strategy="relevance", dry_run=True, **options)


def screen(project, turn, truth=ROWS):
    while (project.status().screening.recall or 0) < 0.9:
        turn(project, 150, truth, strategy="relevance")
    return project.status().screening


def test_screening_to_a_bound_that_skips_and_additions_lower(start, turn, cli):
    project = start()
    assert project.acquire(9, strategy="relevance", dry_run=True).picked_by == {"relevance": 9}
    assert not json.loads((project.folder / "project.json").read_text())["screening"]
    done = screen(project, turn)
    assert (done.found, project.status().test_labels) == (100, 0) and done.read < 1000
    assert done.progress[-1].found == 100 and "--strategy relevance" in project.status().next_step
    assert "at least 9" in cli("-C", project.folder, "status").stdout
    assert "positives found against" in Path(project.report().html).read_text()

    turn(project, 20, ROWS.assign(label="(skip)"), strategy="relevance")
    assert project.status().screening.recall <= 100 / 120
    project.withdraw(skipped=True)
    later = fraud_inbox(200, every=4, seed=2)
    later.drop(columns="label").to_csv("later.csv")
    project.add("later.csv")
    assert project.status().screening.recall <= 100 / 300
    assert screen(project, turn, pd.concat([ROWS, later])).found == 150


def test_screening_after_tests_were_sent_reaches_the_lane_and_keeps_the_score(start, turn):
    project = start()
    turn(project, 100)
    batch, _ = turn(project, 60, strategy="relevance")
    lane = opened(project).snapshot.items.query("lane == 'test'")["id"]
    assert batch["id"].isin(lane).any() and (batch.loc[batch["id"].isin(lane), "suggestion"] == "").all()
    assert screen(project, turn).found == 100
    trials = opened(project).trials()
    weight = trials.weights[trials.test["value"] == trials.task.positive]
    assert weight == pytest.approx(1500 / len(lane), rel=0.01) and project.status().metrics["f1"] > 0.7


def test_a_test_item_is_certain_to_be_sent_if_screening_would_have_picked_it(start, turn):
    project = start()
    turn(project, 100)
    before = opened(project)
    drawn = before.snapshot.test_items
    samples = before.model().sampler(1, 0)(before.snapshot.with_content(drawn))
    ranking = samples.relevance().numpy()
    assert abs(ranking - samples.positive().numpy()).max() > 0.01  # The stored model has both fits.
    project.acquire(300, strategy="relevance", to="batch.csv")
    snapshot = opened(project).snapshot
    lowest = snapshot.batches.query("picked_by == 'relevance'")["score"].min()
    is_certain = snapshot.holdout.chances_so_far()[drawn.index] == 1
    was_certain = before.snapshot.holdout.chances_so_far()[drawn.index] == 1
    assert (is_certain == (was_certain | (ranking >= lowest))).all() and is_certain.sum() > was_certain.sum()


def test_the_bound_speaks_only_for_what_its_batches_could_pick(start, turn):
    project = start()
    turn(project, 20, strategy="relevance")
    project.acquire(120, strategy="relevance", to="never.csv")
    for _ in range(3):
        turn(project, 350, strategy="relevance")
    for _ in ("open", "withdrawn"):
        found = project.status().screening
        assert found.found < 70 and found.recall <= found.found / 100
        project.withdraw()

    settings = project.folder / "alloop.toml"
    settings.write_text(settings.read_text().replace('positive = "fraud"', 'positive = "billing"'))
    assert project.status().screening.recall is None


def test_labels_from_files_train_and_screening_leaves_no_old_score(start, make_project):
    project = start()
    project.add(ROWS[:60])
    assert (project.status().train_labels, project.status().test_labels) == (60, 0)

    many = make_project(ROWS.assign(label=ROWS["label"][:600]), name="many", positive="fraud")
    assert many.retrain().curve
    many.acquire(5, strategy="relevance", to="batch.csv")
    status = many.status()
    assert (status.train_labels, status.curve, status.metrics, status.outlook) == (600, [], {}, None)


@pytest.mark.parametrize(("size", "k"), [(300, 10), (1500, 30)])
def test_the_batches_of_a_screening_are_a_small_part_of_the_pool(start, monkeypatch, size, k):
    project = start(ROWS[:size])
    assert f"--k {k} --strategy relevance" in project.status().next_step
    sizes = []
    monkeypatch.setattr(Watch, "run", lambda watch: sizes.append(watch._orders.k))
    for options in ({"target_recall": 0.95}, {}, {"k": 70, "target_recall": 0.95}):
        project.watch(**options)
    assert sizes == [k, 250, 70]


@pytest.mark.parametrize("of_pool", [True, False])
def test_a_promise_of_recall_is_rarely_broken_though_hard_positives_are_skipped(of_pool):
    random, broken, certified = np.random.default_rng(0), 0, 0
    for _ in range(100):
        positive = random.random(2000) < 0.15
        scores = 1 / (1 + np.exp(-random.normal(3 * positive - 3)))
        skipped = positive[:600] & (scores[:600] < 0.2)
        draw = Positives(scores[:600], positive[:600] & ~skipped, skipped, 0, 1400 if of_pool else None)
        missed = (positive & (scores <= draw.threshold(0.9, 0.95)))[600:].sum()
        broken += missed > 0.1 * positive[0 if of_pool else 600 :].sum()
        certified += draw.threshold(0.9, 0.95) > 0.1
    assert broken <= 6 and certified > 80


@pytest.mark.parametrize("file", [None, "new.csv"])
def test_recall_is_certified_only_by_a_draw_that_can(start, turn, cli, file):
    project, new = start(), fraud_inbox(1500, seed=3)
    truth = pd.concat([ROWS, new]).set_index("id")["label"]
    new.drop(columns="label").to_csv("new.csv", index=False)
    turn(project, 100)
    refused = project.route(file, target_recall=0.9)
    assert (refused.attrs["certified"], refused.attrs["auto"]) == (False, 0) and refused.attrs["audit_items"]
    said = cli("-C", project.folder, "route", *filter(None, [file]), "--target-recall", 0.9).stdout
    assert "--target-recall 0.9 --audit" in said

    project.route(file, target_recall=0.9, audit=True, to="audit.csv")
    audit = pd.read_csv("audit.csv")
    audit.assign(label=audit["id"].map(truth)).to_csv("audit.csv", index=False)
    project.pull("audit.csv")
    routed = project.route(file, target_recall=0.9)
    auto = routed[routed["route"] == "auto"]
    assert routed.attrs["certified"] and routed.attrs["basis"] == "audit" and len(auto) > 200
    assert "fraud" not in set(auto["prediction"]) and (auto["id"].map(truth) == "fraud").sum() <= 10
    assert project.status().screening.read == 103 + (0 if file else len(audit))


def test_a_simulation_scores_the_positive_class():
    Path("alloop.toml").write_text('positive = "fraud"\n[model]\nencoder = "ngram"')
    ROWS.to_csv("train.csv")
    fraud_inbox(seed=1).to_csv("test.csv")
    simulated = Project().simulate("train.csv", "test.csv", k=50, rounds=3, seeds=1, start=50)
    assert simulated.metric == "f1" and simulated.strategies[0].curve[-1].gain.value > 0.05
