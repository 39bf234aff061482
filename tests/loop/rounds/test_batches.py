"""Batches, the test set and the two arms, through files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, UsageError
from tests.support.helpers import fill_in


def pool(project):
    return pd.read_parquet(project.folder / "pool.parquet")


def batch(project, number):
    return pd.read_parquet(project.folder / f"rounds/{number:04d}/batch.parquet")


def test_batches_are_exact_and_never_repeat_until_the_pool_runs_out(make_project, label_round):
    project = make_project(test_size=50)
    sent = [label_round(project, 100)]
    project.retrain()
    sent += [label_round(project, k) for k in (100, 1, 390, 100)]
    assert list(map(len, sent)) == [100, 100, 1, 390, 9]
    assert pd.concat(sent)["id"].nunique() == 600
    assert batch(project, 1)["picked_by"].value_counts().to_dict() == {
        "cold-start": 48,
        "test": 40,
        "control": 12,
    }
    assert batch(project, 2)["arm"].value_counts().to_dict() == {"active": 72, "random": 18, "test": 10}
    with pytest.raises(AlloopError, match="No unlabeled item is left"):
        project.acquire(1, to="more.csv")


def test_a_batch_hides_its_arms(make_project, messages, label_round):
    rows = messages.assign(label=messages["label"].where(messages.index < 60), secret="s")
    project = make_project(rows, labels=sorted(set(messages["label"])))
    project.retrain()
    sent = label_round(project, 100)
    assert list(sent.columns) == ["id", "text", "round", "suggestion", "label"]
    arms = batch(project, 1).set_index("id").loc[sent["id"], "arm"].to_numpy()
    assert (arms[1:] != arms[:-1]).sum() > 30
    assert set(sent["suggestion"][arms == "test"]) == {""}
    assert 0.05 < (sent["suggestion"][arms != "test"] == "").mean() < 0.4


def test_top_without_control_is_the_literal_top_k(make_project, label_round):
    project = make_project(test_size=0)
    label_round(project, 60)
    project.retrain()
    project.acquire(540, to="all.csv", select="top", control=0, strategy="mc-variance")
    everything = batch(project, 2).sort_values("rank")
    assert everything["score"].is_monotonic_decreasing

    twin = make_project(name="twin", test_size=0)
    label_round(twin, 60)
    twin.retrain()
    twin.acquire(20, to="top.csv", select="top", control=0, strategy="mc-variance")
    assert batch(twin, 2).sort_values("rank")["id"].tolist() == everything["id"][:20].tolist()


def test_full_control_follows_the_random_order(make_project):
    project = make_project(test_size=0)
    project.acquire(30, to="batch.csv", control=1)
    assert set(batch(project, 1)["id"]) == set(pool(project).nsmallest(30, "order")["id"])


def test_the_cold_start_covers_rare_kinds(make_project):
    kinds = {
        "please book an appointment": 200,
        "invoice charged twice": 10,
        "itchy red rash": 10,
        "lost my inhaler": 10,
    }
    texts = [f"{words}. {words}. {words} {number}" for words, size in kinds.items() for number in range(size)]
    project = make_project(pd.DataFrame({"text": texts}), test_size=0)
    project.acquire(25, to="batch.csv", control=0)
    assert set(pd.read_csv("batch.csv")["text"].str.partition(".")[0]) == set(kinds)


def test_advice(make_project, label_round):
    big = make_project(pd.DataFrame({"text": [f"text {n}" for n in range(1300)]}), "big", test_size=0)
    assert "first batch of a few hundred" in big.acquire(1300, dry_run=True).notes[0]
    project = make_project()
    label_round(project, 30)
    assert "No model has seen the labels" in project.acquire(5, dry_run=True).notes[0]
    project.retrain()
    assert project.acquire(5, dry_run=True).notes == []
    label_round(project, 30)
    assert "older than the labels" in project.acquire(5, dry_run=True).notes[0]


def test_dry_runs_and_wrong_calls_change_nothing(make_project, stored):
    project = make_project()
    before = stored(project)
    assert project.acquire(10, dry_run=True).count == 10
    for options in [
        {"k": 0},
        {"control": 2},
        {"strategy": "psychic"},
        {"select": "best"},
        {"to": "batch.doc"},
    ]:
        with pytest.raises(UsageError):
            project.acquire(**{"k": 5, "to": "batch.csv", **options})
    with pytest.raises(UsageError, match="own files"):
        project.export(project.folder / "labeled.parquet")
    with pytest.raises(AlloopError, match="no training labels"):
        project.retrain()
    assert stored(project) == before


def test_a_returned_file_may_be_partial_and_untidy(make_project, stored):
    project = make_project()
    project.acquire(4, to="batch.csv")
    rows = pd.read_csv("batch.csv").assign(label=[" BILLING ", None, "referral", "biling"])[::-1]
    rows.to_csv("batch.csv", index=False, sep=";")
    before = stored(project)
    with pytest.raises(AlloopError, match=r"row 2: 'biling' is not a class. The nearest is 'billing'"):
        project.pull("batch.csv")
    assert stored(project) == before

    rows.replace({"biling": "billing"}).to_csv("batch.csv", index=False)
    with pytest.raises(AlloopError, match="exists"):
        project.acquire(4, to="batch.csv")  # would overwrite answers
    pulled = project.pull("batch.csv")
    assert (pulled.new, pulled.out) == (3, 1)
    assert sorted(project.export()["label"]) == ["billing", "billing", "referral"]


def test_groups_and_copies_stay_on_one_side(make_project, messages):
    rows = messages.assign(patient=messages.index // 6)
    copies = rows[::60].assign(id=lambda r: r["id"] + "-copy", patient=lambda r: r["patient"] + 3)
    items = pool(make_project(pd.concat([rows, copies]), group_column="patient", test_size=100))
    assert 100 <= (items["lane"] == "test").sum() < 125
    assert (
        items.groupby("patient")["lane"].nunique().max() == items.groupby("text")["lane"].nunique().max() == 1
    )


def test_a_labeled_file_gives_exactly_the_test_size(make_project, messages):
    status = make_project(messages, test_size=50).status()
    assert (status.train_labels, status.test_labels) == (550, 50)


def test_a_test_item_in_the_pool_is_never_sent_or_trained_on(make_project, messages, label_round):
    messages[:100].assign(id=lambda rows: "t" + rows["id"]).to_csv("test.csv", index=False)
    project = make_project(test="test.csv")
    assert set(label_round(project, 600)["id"]) == set(messages["id"][100:])
    result = project.retrain()
    assert (result.labels, result.test_items) == (500, 100)


def test_test_labels_never_reach_the_model(make_project, messages):
    predictions = []
    for name, labels in [("true", messages["label"]), ("false", "billing")]:
        messages.assign(label=labels)[:100].to_csv("test.csv", index=False)
        project = make_project(messages[100:300], name, test="test.csv")
        project.retrain()
        predictions.append(project.predict("test.csv").drop(columns="user_label"))
    assert predictions[0].equals(predictions[1])


def test_the_curve_is_what_separate_projects_would_score(make_project, messages, label_round):
    messages[400:].to_csv("test.csv", index=False)
    hidden = messages[:400].drop(columns="label")
    project = make_project(hidden, test="test.csv")
    for _ in range(2):
        label_round(project, 60, control=0.4)
        result = project.retrain()
    curve = pd.read_parquet(project.folder / "curve.parquet")
    assert curve.replace(float("nan"), None).to_dict("records") == [
        vars(point) for point in project.status().curve
    ]
    assert ((curve["low"] <= curve["value"]) & (curve["value"] <= curve["high"])).all()
    values = curve.pivot(index="labels", columns="arm", values="value")
    assert values["active"][120] == result.metrics["accuracy"]
    assert np.allclose(*(part.dropna() for part in (values["gap"], values["active"] - values["random"])))

    end = values["random"].dropna().index.max()
    assert 48 <= end < 120
    assert f"Measured: at {end} labels, where the random labels run out" in result.verdict
    purely_random = make_project(hidden, "random", test="test.csv")
    label_round(purely_random, int(end), control=1)
    assert purely_random.retrain().metrics["accuracy"] == values["random"][end]


def test_a_large_add_brings_test_items_and_a_new_segment(make_project, messages, label_round):
    project = make_project(
        messages[:300].drop(columns="label"), labels=sorted(set(messages["label"])), test_size=30
    )
    label_round(project, 80)
    first = project.retrain().curve
    messages[300:310].drop(columns="label").to_csv("few.csv", index=False)
    assert "random arm is shorter" in project.add("few.csv").notes[0]
    messages[310:].drop(columns="label").to_csv("many.csv", index=False)
    assert "new segment" in project.add("many.csv").notes[0]
    label_round(project, 80)
    result = project.retrain()
    assert result.test_items == 59
    assert result.curve[: len(first)] == first
    assert (result.curve[len(first)].segment, result.curve[len(first)].labels) == (2, 50)


def test_linked_groups_keep_their_side_when_more_of_them_come(make_project):
    def rows(text):
        return pd.DataFrame({"text": [text(n) for n in range(100)], "customer": range(100)})

    project = make_project(
        pd.concat([rows(lambda n: f"own {n}"), rows(lambda n: f"shared {n // 2}")]), group_column="customer"
    )
    rows(lambda n: f"later {n}").to_csv("later.csv", index=False)
    project.add("later.csv")
    lanes = pool(project).groupby("customer")["lane"]
    assert (lanes.nunique().max(), lanes.first().nunique()) == (1, 2)


def test_answers_are_neither_misplaced_nor_overwritten(make_project):
    project = make_project()
    project.acquire(6, to="batch.csv")
    rows = pd.read_csv("batch.csv").assign(label="billing")
    rows.assign(id=rows["id"][::-1].tolist()).to_csv("batch.csv", index=False)
    with pytest.raises(AlloopError, match="stands for another text"):
        project.pull("batch.csv")
    for precious, words in [("batch.csv", "holds answers"), ("project-items.parquet", "items are read from")]:
        with pytest.raises(AlloopError, match=words):
            project.export(precious)


def test_an_unanswered_item_is_named_and_can_be_skipped(make_project, messages):
    project = make_project(test_size=20)
    project.acquire(60, to="batch.csv", control=1)
    first = batch(project, 1).query("arm == 'random' and rank == 1")["id"].item()
    truth = messages.set_index("id")["label"]
    for answer, blocked in [("", True), ("(Skip)", False)]:
        rows = pd.read_csv("batch.csv")
        rows.assign(label=rows["id"].map(truth).mask(rows["id"] == first, answer)).to_csv(
            "batch.csv", index=False
        )
        project.pull("batch.csv")
        result = project.retrain()
        assert (first in " ".join(result.notes)) is blocked
        assert any(point.arm == "random" for point in result.curve) is not blocked


def test_a_finished_pool_is_judged_where_the_arms_differ(make_project, messages, label_round):
    project = make_project(messages[:150].drop(columns="label"), labels=sorted(set(messages["label"])))
    for _ in range(3):
        label_round(project, 50)
    assert project.retrain().verdict.endswith("the picks and the random labels are mostly the same items.")


def test_one_test_label_of_a_new_segment_does_not_carry_the_score(make_project, messages):
    project = make_project(messages[:200])
    before = project.retrain().metrics["accuracy"]
    messages[200:].drop(columns="label").to_csv("more.csv", index=False)
    project.add("more.csv")
    new_test_item = pool(project).query("segment == 2 and lane == 'test'")[:1]
    new_test_item[["id"]].assign(label="never predicted").to_csv("label.csv", index=False)
    project.add("label.csv")
    assert project.retrain().metrics["accuracy"] == pytest.approx(before, abs=0.08)


def test_an_item_can_be_skipped_twice(make_project, messages):
    project = make_project(messages[:1].drop(columns="label"), labels=["a", "b"])
    for _ in range(2):
        project.acquire(1, to="batch.csv")
        fill_in("batch.csv", {messages["id"][0]: "(skip)"})
        assert project.pull("batch.csv").skipped == 1
        Path("batch.csv").unlink()
        assert project.withdraw(skipped=True).items == 1
