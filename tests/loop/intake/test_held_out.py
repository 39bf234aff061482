"""No model learns from a row that a file marks as test data, or from an item in a test item's group."""

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.store import Store
from alloop.settings import Settings
from alloop.store.folder import Folder
from tests.support.helpers import fill_in


def rows(*numbers, **columns):
    texts = [f"message {n} about {'bills' if n % 2 else 'cards'}" for n in numbers]
    labels = ["bills" if n % 2 else "cards" for n in numbers]
    return pd.DataFrame({"id": [*map(str, numbers)], "text": texts, "label": labels} | columns)


def made(*files, **options):
    project = Project("project")
    project.said = " ".join(project.init(*files, **{"encoder": "ngram", **options}).notes)
    return project


def splits(project):
    return dict(project.export()[["id", "split"]].to_numpy())


def learned_from(project):
    """The ids that a model may see: those with training labels, and those that self-training draws on."""
    snapshot = Store(Folder(project.folder)).snapshot
    return {*snapshot.training_items["id"], *snapshot.pool_sample(10_000)["id"]}


SPLITS = ["train", "", "other", "Test", "testb", "dev", "validation_matched", "audit"]


def test_rows_marked_test_are_the_test_set_and_validation_rows_are_held_out():
    project = made(rows(*range(8), Split=SPLITS))
    assert [*splits(project).values()] == ["train"] * 3 + ["test"] * 2 + ["held out"] * 2 + ["audit"]
    assert "the 2 items whose `split` is test" in project.said and "2 items that a file" in project.said


@pytest.mark.parametrize("options", [{"test_size": 1}, {"test": rows(20)}, {"label_column": ""}])
def test_marked_rows_are_held_out_where_the_test_set_is_another(options):
    project = made(rows(*range(8), split=SPLITS), **options)
    assert learned_from(project) <= {"0", "1", "2"} and learned_from(project)
    assert project.status().test_labels == ("label_column" not in options)


def test_test_labels_from_an_export_do_not_count_as_drawn():
    first = made(rows(*range(400)), test_size=150)
    again = Project("again")
    again.init(first.export(), rows(*range(400, 500)).drop(columns="label"), encoder="ngram")
    again.retrain()
    assert again.status().test_labels == 150
    assert set(again.route(target_accuracy=0.8)["route"]) == {"human"}
    assert "auto" in set(again.route(target_accuracy=0.8, trust=True)["route"])


def test_test_items_that_were_not_drawn_at_random_score_no_new_project():
    picked_by = ["margin", "test", "route", "weighted test"]
    project = made(rows(*range(4), split=["train", "test", "test", "test"], picked_by=picked_by))
    assert [*splits(project).values()] == ["train", "test", "held out", "held out"]


def test_a_later_file_holds_out_new_rows_and_known_ones():
    project = made(rows(*range(6)).drop(columns="label"), test_size=0)
    later = rows(0, 1, 2, 10, 11, split=["test", "dev", "train", "test", "train"])
    assert "3 items that a file" in " ".join(project.add(later).notes)
    assert learned_from(project) == {"2", "3", "4", "5", "11"}
    assert project.add(later).notes == []


def test_the_test_sets_groups_are_never_trained_on_whenever_they_come():
    pool = rows(*range(6), customer=[*"aabbcc"])
    project = made(
        pool.assign(label=pool["label"].where(pool.index != 1)),
        test=rows(20, customer="a"),
        group_column="customer",
    )
    assert learned_from(project) == {"2", "3", "4", "5"} and "2 items in the same group" in project.said
    project.add(rows(6, 7, customer=[*"ad"]))
    assert learned_from(project) == {"2", "3", "4", "5", "7"}
    # The test item turns out to be customer b's too, and a training item to be customer a's.
    project.add(rows(20, 4, customer=[*"ba"]).assign(id=["copy of 20", "copy of 4"]))
    assert learned_from(project) == {"5", "7"}
    assert (project.status().train_labels, project.status().test_labels) == (2, 1)

    # They go to people last, so that the pool can be finished.
    project.acquire(5, to="batch.csv")
    assert fill_in("batch.csv", {"1": "bills"})["id"].tolist() == ["1"]
    project.pull("batch.csv")
    assert splits(project)["1"] == "held out" and project.status().unlabeled == 0


def test_new_rows_need_their_group():
    with pytest.raises(AlloopError, match="has no column 'customer'"):
        made(rows(0, 1, customer="a"), test=rows(2), group_column="customer")
    project = made(rows(0, 1, customer="a"), group_column="customer")
    assert project.add(rows(0)).rows == 0
    with pytest.raises(AlloopError, match="has no column 'customer'"):
        project.add(rows(2))


def test_a_test_questions_context_is_never_trained_on():
    def questions(*pairs):
        return pd.DataFrame([{"id": q, "question": q, "context": c, "answer": "Ann"} for q, c in pairs])

    pool, test = (
        questions(("Who?", "Ann  left."), ("Who came?", "Ann came.")),
        questions(("Who left?", "Ann left.")),
    )
    assert learned_from(made(pool, test=test, task="qa", encoder="bidaf")) == {"Who came?"}
    with pytest.raises(AlloopError, match="Every item of the pool shares a group"):
        Project("none").init(pool[:1], test=test, task="qa", encoder="bidaf")
    assert not (Project("none").folder / "project.json").exists()


def test_a_simulation_keeps_groups_and_marked_rows_out_of_training(tmp_path):
    rows(*range(30), customer=[*"abc"] * 10, split=["train"] * 27 + ["test"] * 3).to_csv(
        "train.csv", index=False
    )
    rows(*range(40, 50), customer="a").to_csv("test.csv", index=False)
    settings = Settings().changed({"data.group_column": "customer", "model.encoder": "ngram"})
    Oracle.read(settings, tmp_path / "train.csv", tmp_path / "test.csv").create(Folder(tmp_path / "run"), {})
    assert learned_from(Project("run")) == {str(n) for n in range(27) if n % 3}
