"""Answers that are sets: their votes, new classes, scores and models."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import Project, UsageError
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.tasks import task_class
from alloop.tasks.multilabel.synthetic import mixed_inbox
from alloop.tasks.ner.synthetic import tagged_inbox
from alloop.tasks.sets import SetLabels
from tests.support.helpers import configure


@pytest.mark.parametrize(
    ("ballot", "winner", "disputed"),
    [
        (["1 2", "2 3", "1 3"], "1 2 3", True),
        (["1", "", ""], "", True),
        (["1 2", "1"], None, True),
        (["1?3", "1?3", "1 3"], "1 3", False),
        (["1?3", "1"], "1", False),
        (["1?3?4", "1?4"], "1?4", False),
        (["0:3:1 5:9:2", "0:3:1 5:8:2", "0:3:2 5:9:2"], "0:3:1 5:9:2", True),
    ],
)
def test_votes_go_part_by_part(ballot, winner, disputed):
    assert SetLabels.vote(ballot) == (winner, disputed)


def values(project):
    return Workspace(Folder(project.folder)).snapshot.items["value"].fillna("-").tolist()


def answer(path, labels):
    batch = pd.read_csv(path, dtype=str, keep_default_na=False)
    batch.assign(labels=batch["text"].map(labels)).to_csv(path, index=False)


@pytest.fixture
def few(make_project):
    rows = pd.DataFrame({"id": [*"1234"], "text": [*"wxyz"], "labels": ["a", "(none)", None, None]})
    return make_project(rows, task="multilabel", labels=["a", "b"], test_size=0)


def test_old_answers_say_nothing_about_a_new_class(few):
    few.export("old.csv")
    few.acquire(2, to="batch.csv")
    answer("batch.csv", {"y": "b", "z": "a; b"})
    few.add_classes("c")
    few.pull("batch.csv")  # which was out at the time
    assert values(few) == ["1?3", "?3", "2?3", "1 2?3"]
    assert few.add("old.csv", "project-items.parquet").labels == 0
    Path("new.csv").write_text("id,text,labels\n5,v,a\n6,u,c\n2,x,c\n")
    few.add("new.csv")
    assert values(few) == ["1?3", "3", "2?3", "1 2?3", "1", "3"]
    assert few.classes().classes == {"a": 3, "b": 2, "c": 2}
    assert few.export(layout="columns")["c"].fillna(-1).tolist() == [-1, 1, -1, -1, 0, 1]
    for number, (name, layout) in enumerate(product(["out.csv", "out.parquet"], [None, "columns"])):
        few.export(name, layout=layout)
        assert few.add(name).labels == 0
        (again := Project(f"again{number}")).init(name, task="multilabel", test_size=0)
        assert values(again) == values(few)
        Path(name).unlink()
    few.merge_classes("c", into="a")
    assert values(few) == ["1", "1", "2?1", "1 2", "1", "1"]


def test_a_file_that_brings_a_class_knows_of_it(make_project):
    project = make_project(
        pd.DataFrame({"text": [*"wxyz"], "labels": ["a", None, None, None]}), task="multilabel", test_size=0
    )
    project.acquire(3, to="batch.csv")
    answer("batch.csv", {"x": "b", "y": "a", "z": "(none)"})
    project.add("batch.csv")
    assert values(project) == ["1?2", "2", "1", ""]


def test_a_class_from_the_settings_is_new_at_once(few):
    path = few.folder / "alloop.toml"
    path.write_text(path.read_text().replace('["a", "b"]', '["a", "b", "c"]'))
    assert values(few)[:2] == ["1?3", "?3"]
    assert "teach nothing about it" in " ".join(few.retrain().notes)
    assert values(few)[:2] == ["1?3", "?3"] and not few.status().model_is_stale


@pytest.mark.parametrize(("task", "new"), [("multilabel", "refill"), ("ner", "MEDICINE")])
@pytest.mark.usefixtures("uncalibrated")
def test_old_answers_are_no_negatives_and_certify_nothing(make_project, task, new):
    rows, column = (
        (mixed_inbox(700, 0), "labels") if task == "multilabel" else (tagged_inbox(700, 0), "entities")
    )

    def has(answer):
        return [part == new or (task == "ner" and part["label"] == new) for part in answer]

    old = rows[:400].assign(
        **{column: [[p for p, own in zip(a, has(a), strict=True) if not own] for a in rows[column][:400]]}
    )
    # Seven models are trained. The tagger learns these messages in less than half of its usual epochs.
    training = {"epochs": 5} if task == "ner" else {}
    project = make_project(old, task=task, test_size=60)
    configure(project, "training", **training)
    rows[400:500].to_parquet("new.parquet")
    rows[500:].drop(columns=column).to_parquet("rest.parquet")
    project.add("new.parquet")
    project.retrain()
    # The same rows, had the class been known from the start, are negatives.
    misled = make_project(pd.concat([old, rows[400:500]]), name="misled", task=task, test_size=60)
    configure(misled, "training", **training)
    misled.retrain()
    said, missaid, truth = (
        np.array([any(has(a)) for a in answers])
        for answers in (
            *(p.predict("rest.parquet")["prediction"] for p in (project, misled)),
            rows[column][500:],
        )
    )
    assert said[truth].mean() > missaid[truth].mean() + 0.4 and said[~truth].mean() < 0.1
    routed = project.route("rest.parquet", target_accuracy=0.5, trust=True).attrs
    assert not routed["certified"] and "from before a new class as wrong" in " ".join(routed["notes"])
    offered = [doubt.id for doubt in project.review(dry_run=True).doubts if doubt.reason == "new class"]
    assert np.mean([any(has(a)) for a in rows.set_index("id")[column][offered]]) > truth.mean() + 0.25


@pytest.mark.parametrize(
    "change", [{"model.pure": True}, {"model.head": "ridge"}, {"training.metric_weight": 1}]
)
def test_a_setting_that_would_do_nothing_is_refused(change):
    with pytest.raises(UsageError, match="does not apply"):
        task_class("ner")(Settings(task="ner").changed(change), {})


def simulated(task, k):
    rows = task_class(task).synthetic_data(0)
    rows[:1500].to_parquet("pool.parquet")
    rows[1500:2000].to_parquet("test.parquet")
    options = {"task": task, "encoder": "ngram", "k": k, "rounds": 3, "seeds": 2}
    return Project().simulate("pool.parquet", "test.parquet", **options).strategies


def test_the_picks_for_several_labels_beat_random():
    own, _ = simulated("multilabel", 80)
    assert own.curve[-1].gain.value > 0.01


def test_entities_are_compared_at_equal_words():
    own, random = simulated("ner", 25)
    assert 3 * 25 * 5 < own.curve[-1].words < random.curve[-1].words
    assert own.gain_at_equal_words.value > own.curve[-1].gain.value  # since it read less
    assert "For an equal number of words" in Path(Project("simulation").report().html).read_text()


@pytest.mark.usefixtures("uncalibrated")
def test_the_picks_for_entities_have_more_mistakes_for_their_words(make_project):
    rows = tagged_inbox(900, 0)
    project = make_project(rows[:60], task="ner", test_size=0)
    rows[60:].drop(columns="entities").to_parquet("pool.parquet")
    project.add("pool.parquet")
    project.retrain()
    pool = project.predict("pool.parquet").assign(
        truth=list(rows["entities"][60:]), words=list(rows["text"][60:].str.split().str.len())
    )
    pool["wrong"] = [
        len(
            {tuple(each.values()) for each in said}
            ^ {(each["start"], each["end"], each["label"]) for each in truth}
        )
        for said, truth in zip(pool["prediction"], pool["truth"], strict=True)
    ]
    project.acquire(60, to="batch.csv", control=0)
    picked = pool[pool["id"].isin(pd.read_csv("batch.csv", dtype=str)["id"])]
    assert picked["wrong"].sum() / picked["words"].sum() > 1.5 * pool["wrong"].sum() / pool["words"].sum()


def test_a_vote_that_nothing_wins_is_no_answer_of_none():
    assert SetLabels.vote(["1", "2", "3"]) == (None, True)
    assert SetLabels.vote(["", "2", "3"]) == ("", True)
