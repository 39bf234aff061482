"""`route`, the deferral table, the finished data set, and a model that stands alone."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from alloop import AlloopError, Predictor, Project
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.tasks.qa.dialogues import clinical_dialogues
from tests.support.helpers import fill_in
from tests.support.tidy_messages import patient_messages


@pytest.fixture(scope="module")
def truth():
    return patient_messages(2400, seed=1).drop_duplicates("text", ignore_index=True)


@pytest.fixture(scope="module")
def built(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("routed")
    pool, test = truth[400:], truth[:400]
    pool.assign(label=pool["label"].where(pool.index < 470)).to_parquet(folder / "pool.parquet")
    test.to_parquet(folder / "test.parquet")
    project = Project(folder / "project")
    project.init(folder / "pool.parquet", test=folder / "test.parquet", encoder="ngram")
    return project, project.retrain()


@pytest.fixture
def project(built, tmp_path):
    return Project(shutil.copytree(built[0].folder, tmp_path / "project"))


def is_right(rows, truth, column="prediction"):
    return rows[column] == rows["id"].map(truth.set_index("id")["label"])


def test_the_deferral_table_matches_a_count_by_hand(built, truth):
    project, retrained = built
    ranked = project.predict(project.folder.parent / "test.parquet").assign(label=truth["label"][:400])
    ranked = ranked.sort_values("uncertainty")
    assert [row.share for row in retrained.deferral.rows] == [0, 0.1, 0.2, 0.3, 0.4]
    for row in retrained.deferral.rows:
        kept = ranked.head(round(400 * (1 - row.share)))
        right = kept["prediction"] == kept["label"]
        assert row.kept == pytest.approx(
            {"accuracy": right.mean()}
            | {f"{k}_f1": f1_score(kept["label"], kept["prediction"], average=k) for k in ("micro", "macro")}
        )
        assert row.overall["accuracy"] == pytest.approx(1 - (~right).sum() / 400)
    risks = {point.coverage: point.risk for point in retrained.deferral.risk_coverage}
    assert risks[0.7] == pytest.approx(1 - retrained.deferral.rows[3].kept["accuracy"])
    assert risks[0.5] < risks[1.0]


def test_a_file_on_trust_gets_its_target_as_an_assumption(project, truth, cli, stored):
    fresh = truth[470:]
    fresh.drop(columns="label").to_csv("new.csv", index=False)
    before = stored(project)
    result = cli(
        *["route", "new.csv", "--target-accuracy", 0.95, "--trust", "--out", "r.csv"],
        "-C",
        project.folder,
        "--json",
    )
    rows = pd.read_csv("r.csv", dtype={"id": str})
    auto = rows[rows["route"] == "auto"]
    assert list(rows.columns) == ["id", "prediction", "confidence", "uncertainty", "route", "text"]
    assert list(rows["id"]) == list(fresh["id"])
    assert is_right(auto, truth).mean() >= 0.95 > is_right(rows, truth).mean()
    assert auto["uncertainty"].max() <= result.json["threshold"] + 1e-9
    assert len(auto) == result.json["auto"] > 0.3 * len(rows)
    assert "same distribution as the test set" in result.json["statement"]
    assert result.json["assumed"] and result.json["certified"] is False
    assert result.json["statement"].startswith("Assumed") and "certif" not in result.json["statement"]
    assert [path.name for path, content in stored(project).items() if content != before[path]] == [
        "project.json"
    ]


def test_a_target_out_of_reach_sends_everything_to_people(project):
    rows = project.route(target_accuracy=0.999, trust=True)
    assert set(rows["route"]) == {"human"} and rows.attrs["certified"] is False
    assert rows.attrs["more_test_labels"] > 2995 - 400  # the fewest flawless answers that would do
    assert project.route(target_accuracy=rows.attrs["certifiable"], trust=True).attrs["auto"] > 0
    sent = project.route(target_accuracy=0.999, to="all.csv").attrs
    assert f"`alloop withdraw {sent['batch']['round']}`" in " ".join(sent["notes"])


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("score", [None, "dropout-entropy"])
def test_a_fixed_share_takes_the_most_uncertain(project, share, score):
    rows = project.route(human_share=share, score=score)
    human = rows.sort_values("score" if score else "uncertainty")["route"] == "human"
    assert human.sum() == round(share * len(rows))
    assert human.is_monotonic_increasing


def test_the_finished_data_set_marks_the_models_labels_and_never_learns_from_them(project, truth, cli):
    with pytest.raises(AlloopError, match="has not been routed"):
        project.export(finished=True)
    routed = project.route(target_accuracy=0.95, trust=True, to="batch.csv")
    batch = pd.read_csv("batch.csv", dtype=str, keep_default_na=False)
    assert set(batch["id"]) == set(routed.loc[routed["route"] == "human", "id"])
    assert f"Left out {len(batch):,} rows" in " ".join(project.export(finished=True).attrs["notes"])

    batch.assign(label=batch["id"].map(truth.set_index("id")["label"])).to_csv("batch.csv", index=False)
    project.pull("batch.csv")
    cli("export", "--finished", "--out", "finished.csv", "-C", project.folder)
    finished = pd.read_csv("finished.csv", dtype=str)
    by_model = finished[finished["labeled_by"] == "model"]
    assert set(finished["id"]) == set(truth["id"])
    assert set(by_model["id"]) == set(routed.loc[routed["route"] == "auto", "id"])
    assert (~is_right(finished, truth, "label")).sum() <= routed.attrs["most_errors"] <= 0.05 * len(truth)

    people = len(finished) - len(by_model)
    assert len(project.export()) == people
    assert project.add("finished.csv").labels == 0
    assert Project("another").init("finished.csv", encoder="ngram").labels == people


def test_hard_items_of_the_test_reserve_do_not_join_the_test_set(make_project, label_round, messages):
    project = make_project(test_size=30)
    label_round(project, 100)
    assert project.retrain().test_items == 30
    project.route(human_share=0.5, to="hard.csv")
    hard = pd.read_csv("hard.csv", dtype=str, keep_default_na=False)
    hard.assign(label=hard["id"].map(messages.set_index("id")["label"])).to_csv("hard.csv", index=False)
    project.pull("hard.csv")
    reserve = project.export().query("split == 'test' and picked_by == 'route'")
    assert len(reserve) > 5 and set(hard.loc[hard["id"].isin(reserve["id"]), "suggestion"]) == {""}
    assert project.retrain().test_items == 30


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either"),
        (["--target-accuracy", 0.9, "--human-share", 0.1], "either"),
        (["--target-accuracy", 95], "0.95 for 95%"),
        (["--target-accuracy", "nan"], "0.95 for 95%"),
        (["--human-share", 30], "0.3 for 30%"),
        (["--human-share", 0.3, "--confidence", 1], "--confidence"),
        (["--human-share", 0.3, "--score", "guess"], "no strategy"),
        (["--human-share", 0.3, "--audit", "--trust"], "Choose one"),
        (["new.csv", "--human-share", 0.3, "--send"], "alloop add"),
    ],
)
def test_wrong_calls(built, cli, words, message):
    assert message in cli("route", *words, "-C", built[0].folder, code=2).stderr


def test_a_guarantee_needs_a_model_and_test_labels(make_project, messages):
    project = make_project(messages.assign(label=messages["label"].where(messages.index < 50)), test_size=0)
    with pytest.raises(AlloopError, match="no model yet"):
        project.route(target_accuracy=0.9)
    project.retrain()
    with pytest.raises(AlloopError, match="No test item has a label"):
        project.route(target_accuracy=0.9)
    assert "not known" in project.route(human_share=0.5).attrs["statement"]


def test_a_model_stands_alone(project, truth, cli):
    truth[:20].to_csv("new.csv", index=False)
    truth[500:520].to_csv("of-the-pool.csv", index=False)
    project.merge_classes(*project.status().classes[:2], into="joined")
    expected = project.predict("new.csv")[["prediction", "confidence", "uncertainty"]]
    of_the_pool = project.predict("of-the-pool.csv")
    for _ in range(2):
        cli("export", "--model", "saved", "-C", project.folder)
    assert "not an exported model" in cli("export", "--model", ".", "-C", project.folder, code=1).stderr
    assert (
        "project's own"
        in cli("export", "--model", project.folder / "models/9", "-C", project.folder, code=2).stderr
    )
    shutil.rmtree(project.folder)

    predictor = Predictor(Path("saved").rename("moved"))
    pd.testing.assert_frame_equal(predictor.predict(list(truth["text"][:20])), expected)
    # The folder does not know which texts it trained on without a label, so there only the class agrees.
    assert list(predictor.predict(truth[500:520])["prediction"]) == list(of_the_pool["prediction"])
    assert "joined" in set(expected["prediction"]) <= set(predictor.classes)
    assert list(predictor.predict(truth[500:503]).index) == [500, 501, 502]
    assert [len(predictor.predict(items)) for items in ("one text", [], [""])] == [1, 0, 1]
    with pytest.raises(AlloopError, match="Item 1 has no `text`"):
        predictor.predict(["fine", None])
    with pytest.raises(AlloopError, match="no exported model"):
        Predictor("saved")


def test_an_exported_model_carries_its_encoder(make_project, messages, monkeypatch):
    project = make_project(messages[:40], encoder="auto", test_size=0)
    project.retrain()
    messages[50:55].to_csv("new.csv", index=False)
    expected = project.predict("new.csv")
    project.export_model("saved")
    monkeypatch.setattr("alloop.models.encoders.hub.huggingface_hub", None)
    predicted = Predictor("saved").predict(messages["text"][50:55])
    assert list(predicted["prediction"]) == list(expected["prediction"])
    assert np.allclose(predicted["uncertainty"], expected["uncertainty"], atol=1e-3)


def test_questions_are_routed_context_by_context():
    rows = clinical_dialogues(90, seed=0)
    rows.to_parquet("questions.parquet")
    Path("qa").mkdir()
    Path("vectors.txt").write_text("pain 0.1 0.2\nday 0.3 -0.1\nthe -0.2 0.0\n")
    Path("qa/alloop.toml").write_text(
        'task = "qa"\n[model]\nencoder = "bidaf"\nhidden_size = 4\nsamples = 4\nvectors = "../vectors.txt"\n'
        "[training]\nepochs = 1\n[route]\nmin_f1 = 0.5\n"
    )
    project = Project("qa")
    project.init("questions.parquet", test_size=30)
    assert list(project.retrain().deferral.rows[0].kept) == ["exact_match", "f1"]
    routed = project.route("questions.parquet", human_share=0.2, trust=True)
    assert routed.attrs["test_items"] == project.export().query("split == 'test'")["context"].nunique() < 15
    assert "from a random group" in routed.attrs["statement"]
    assert "F1 of at least 0.5" in routed.attrs["statement"]

    homes = pd.DataFrame({"context": [f"Ann has a house in town {n}." for n in range(15) for _ in "ab"]})
    homes.assign(question=["Who has a house?", "Who has a boat?"] * 15).to_csv("homes.csv", index_label="id")
    unlike = project.route("homes.csv", target_accuracy=0.5, trust=True).attrs
    assert unlike["auto"] == 0 and "differ in their words" in unlike["statement"] and unlike["audit_items"]

    clinical_dialogues(240, seed=0)[90:][["id", "question", "context"]].to_csv("later.csv", index=False)
    project.add("later.csv")
    for file in ("homes.csv", None):
        predicted = project.predict(file).set_index("id")["prediction"]
        project.route(file, human_share=0, audit=True, to="audit.csv")
        batch = pd.read_csv("audit.csv", dtype=str)
        # People agree with the model, but for three questions that they skip.
        answers = ["(skip)"] * 3 + list(predicted[batch["id"][3:]])
        batch.assign(answer=answers).to_csv("audit.csv", index=False)
        project.pull("audit.csv")
        audited = project.route(file, human_share=0).attrs
        assert audited["basis"] == "audit" and len(batch) > batch["context"].nunique()
        assert f"the model would label {len(batch)} of them, and get 3 wrong" in audited["statement"]

    project.export_model("saved")
    Path("vectors.txt").unlink()
    assert list(Predictor("saved").predict(rows)["prediction"]) == list(routed["prediction"])


@pytest.mark.parametrize("hard_items", ["withdrawn", "answered", "waiting"])
def test_routing_leaves_the_test_set_a_start_of_the_random_order(
    make_project, label_round, messages, hard_items
):
    project = make_project(test_size=60)
    label_round(project, 50)
    project.retrain()
    project.route(human_share=0.5, to="hard.csv")
    if hard_items == "withdrawn":
        project.withdraw()
    if hard_items == "answered":
        fill_in("hard.csv", messages.set_index("id")["label"])
        project.pull("hard.csv")
    label_round(project, 120)
    snapshot = Workspace(Folder(project.folder)).snapshot
    lane = snapshot.items.query("lane == 'test'").sort_values("order")
    assert set(snapshot.test_items["key"]) == set(lane["key"].head(len(snapshot.test_items)))
    assert len(snapshot.test_items) < 30 if hard_items == "waiting" else len(snapshot.test_items) >= 55


def test_a_large_addition_goes_to_people_until_it_is_tested(make_project, label_round, truth):
    project = make_project(truth[:700].assign(label=truth["label"][:300]), test_size=200)
    label_round(project, 300, truth, control=1)
    project.retrain()
    truth[700:1100].drop(columns="label").to_csv("later.csv", index=False)
    project.add("later.csv")
    rows = project.route(target_accuracy=0.9)
    assert set(rows.loc[rows["route"] == "auto", "id"]) <= set(truth["id"][:700]) and rows.attrs["auto"] > 0
    assert "The promise cannot cover the 400 items" in " ".join(rows.attrs["notes"])


def test_uneven_groups_get_no_count_of_errors(make_project, label_round, truth):
    rows = truth[:900].assign(label=truth["label"][:300], customer=[f"c{max(n, 30)}" for n in range(900)])
    project = make_project(rows, test_size=200, group_column="customer")
    label_round(project, 400, truth, control=1)
    project.retrain()
    routed = project.route(target_accuracy=0.9).attrs
    assert (
        routed["certified"]
        and routed["most_errors"] is None
        and "every group of items counts equally" in routed["statement"]
    )


def test_a_failed_target_leaves_the_earlier_routing(project):
    project.route(target_accuracy=0.9, trust=True)
    finished = project.export(finished=True)
    assert "stays in place" in " ".join(project.route(target_accuracy=0.999).attrs["notes"])
    assert project.export(finished=True).equals(finished)
    assert "replaces the earlier" in " ".join(project.route(human_share=0.9).attrs["notes"])


def test_a_refusal_blames_unanswered_test_items_and_not_the_model(truth, make_project):
    pool = truth[:1000]
    project = make_project(pool[["id", "text"]], labels=sorted(set(pool["label"])), test_size=100)
    project.acquire(400, to="batch.csv")
    answers = pool.set_index("id")["label"]
    fill_in("batch.csv", answers[::2])
    project.pull("batch.csv")
    waiting = 100 - project.retrain().test_items
    statement = project.route(target_accuracy=0.99).attrs["statement"]
    assert f"That counts {waiting} unanswered test items as wrong" in statement
    assert "would not help" not in statement
    fill_in("batch.csv", answers)
    project.pull("batch.csv")
    assert "unanswered" not in project.route(target_accuracy=0.99).attrs["statement"]
    assert project.route(target_accuracy=0.8).attrs["certified"]
