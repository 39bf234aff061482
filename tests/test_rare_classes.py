"""A pool that is nearly all one class: nothing misleads, and a search finds the rest."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fill_in
from typer.testing import CliRunner

from alloop import AlloopError, UsageError
from alloop.cli import app
from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.rare_classes import reason_to_go_on, score_hides, unpredicted
from alloop.loop.workspace import Workspace
from alloop.results import Baseline
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.schema import TrainedModel
from alloop.tasks.classification.task import Classification


def needles(size=2000, share=0.01):
    """Synthetic texts whose rare class shows in nothing, so that no model can learn it."""
    words = np.random.default_rng(0).choice([f"w{n}" for n in range(200)], (size, 6))
    labels = np.where(np.arange(size) % round(1 / share) == 0, "fraud", "other")
    return pd.DataFrame({"id": [*map(str, range(size))], "text": [*map(" ".join, words)], "label": labels})


def test_a_model_that_never_finds_the_rare_class_is_not_praised(make_project):
    rows = needles()
    project = make_project(rows.drop(columns="label"), labels=["fraud", "other"], test_size=300)
    for k in (500, 250, 100):
        project.acquire(k, to="batch.csv")
        fill_in("batch.csv", dict(zip(rows["id"], rows["label"], strict=True)))
        project.pull("batch.csv")
    trained = project.retrain()
    assert list(trained.metrics) == ["macro_f1", "accuracy"] and trained.metrics["accuracy"] > 0.97
    assert trained.baseline.answer == "other" and trained.baseline.metrics == pytest.approx(trained.metrics)
    assert trained.outlook.settled and not trained.outlook.stop
    assert "do not stop" in trained.outlook.advice and "'fraud'" in trained.outlook.advice

    project.rename_class("other", "honest")
    said = CliRunner().invoke(app, ["-C", str(project.folder), "status"]).stdout
    assert "Always answering 'honest' scores macro F1 4" in said
    assert "Always answering" in Path(project.report().html).read_text()

    tested = project.export().query("split == 'test' and label == 'fraud'")
    notes = " ".join(project.route(target_accuracy=0.9).attrs["notes"])
    assert f"of 'fraud', {len(tested)} would be automatic, and the model misses {len(tested)} of" in notes
    assert len(tested) and "gives that class to 0 automatic items" in notes


def test_what_stands_in_the_way_of_stopping():
    task = Classification(Settings(), {"1": "a", "2": "b", "3": "c"})
    test = pd.DataFrame({"value": [*"111222"], "predicted": [*"112111"]})
    assert unpredicted(task, test, []) == ["2", "3"]  # the first is predicted, but never rightly
    assert unpredicted(task, test[:5], ["3"]) == []
    training = pd.DataFrame({"value": [*"123"] * 10})
    assert reason_to_go_on(task, training, []) is None
    assert "does not find 'b'" in reason_to_go_on(task, training, ["2"])
    assert "under 10 training labels of 'a'" in reason_to_go_on(task, training[1:], [])


@pytest.mark.parametrize(("accuracy", "objects"), [(0.97, True), (0.99, False)])
def test_a_model_near_the_commonest_answer_is_no_place_to_stop(accuracy, objects):
    scores = {"metrics": {"accuracy": accuracy}, "baseline": Baseline("1", {"accuracy": 0.97})}
    model = TrainedModel(version=1, round=1, labels=99, labels_digest="", **scores)
    assert bool(score_hides(Classification(Settings(), {"1": "a", "2": "b"}), model)) == objects


@pytest.fixture
def mail(make_project):
    texts = [
        "Someone STOLE my card",
        "The parcel is late, ref AB-1234",
        "Where is my parcel?",
        "I was refunded twice",
        "Let us start on the cart",
        "Art is long",
        "我的卡被盗了",
        "Zu spa\u0308t geliefert",
        "a" * 50_000 + "!",
    ]
    return lambda **options: make_project(
        pd.DataFrame({"id": [*"012345678"], "text": texts}), labels=["a", "b"], test_size=0, **options
    )


def ids(searched):
    return "".join(item.id for item in searched.items)


def test_by_words_in_any_case_ending_or_script(mail):
    project = mail()
    found = {
        query: ids(project.search(query)) for query in ("stole", "refunds", "art", "被盗", "SPÄT", "zebra (")
    }
    assert found == {"stole": "0", "refunds": "3", "art": "5", "被盗": "6", "SPÄT": "7", "zebra (": ""}
    assert ids(project.search("late parcel")) == "12"
    assert ids(project.search(like="2", k=1)) in "10"


def test_by_meaning(mail):
    assert ids(mail(encoder="auto").search("theft", k=1)) == "0"


def test_a_pattern_cannot_hang_or_crash(mail):
    project = mail()
    assert ids(project.search(r"[A-Z]{2}-\d+", regex=True)) == "1"
    assert ids(project.search(r"^(a+)+$", regex=True)) == ""
    for pattern in ("(", r"(a)\1", "(?=a)", "((a{999}){999}){999}"):
        with pytest.raises(UsageError, match="RE2"):
            project.search(pattern, regex=True)
    said = CliRunner().invoke(app, ["-C", str(project.folder), "search", "--regex", "(?i)PARCEL", "--json"])
    assert json.loads(said.stdout)["matches"] == 2


@pytest.mark.parametrize("options", [{}, {"query": " "}, {"query": "a", "like": "1"}, {"query": "a", "k": 0}])
def test_a_search_needs_one_thing_to_look_for(mail, options):
    with pytest.raises(UsageError):
        mail().search(**options)


def test_what_is_found_is_neither_tested_on_nor_random(make_project, messages):
    project, answers = make_project(), dict(zip(messages["id"], messages["label"], strict=True))
    pool = pd.read_parquet(project.folder / "pool.parquet")
    lane = pool.loc[pool["lane"] == "test", "id"]
    assert not lane.isin([item.id for item in project.search(".", regex=True, k=10_000).items]).any()
    with pytest.raises(AlloopError, match="set aside"):
        project.search(like=lane.iloc[0])

    project.acquire(100, to="first.csv")
    assert project.search("zebra", to="none.csv").round is None and not Path("none.csv").exists()
    found = project.search("my appointment", k=30, to="found.csv")
    for name in ("first.csv", "found.csv"):
        fill_in(name, answers)
        project.pull(name)
    assert (found.round, project.retrain().labels) == (2, 90)
    arms = Arms.of(Workspace(Folder(project.folder)).snapshot.items, 1, 0)
    assert sorted(arms.start["id"]) == sorted(item.id for item in found.items)
    assert "search" not in {*arms.active["picked_by"], *arms.random["picked_by"]}


def test_found_items_reach_label_studio(trained, studio):
    found = trained.search("my bill", k=5, send=True)
    assert sorted(task["data"]["text"] for task in studio.tasks(trained)) == sorted(
        i.text for i in found.items
    )
