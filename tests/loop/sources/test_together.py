"""The model and the sources together: weighed by people's labels, and never taken for those."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Predictor, tasks
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.campaign import Campaign
from tests.support.helpers import said
from tests.support.sources import quickly_retrained, share_right, topics, with_slips

ROWS, MANY = topics(600), topics(900)
CLASSES = sorted(set(ROWS["label"]))
# It mostly takes two classes for each other.
SLIPS = np.random.default_rng(1).random(len(MANY)) < MANY["label"].map({"c0": 0.9, "c1": 0.9}).fillna(0)
CONFUSED = MANY.assign(label=MANY["label"].mask(SLIPS, MANY["label"].map({"c0": "c1", "c1": "c0"})))


def test_together_beats_both_and_a_suggestion_is_never_a_label(make_project, label_round, cli):
    project = make_project(MANY.drop(columns="label"), labels=CLASSES, test_size=150)
    label_round(project, 200, MANY)
    untaught = quickly_retrained(project).metrics["accuracy"]
    before = project.export()
    CONFUSED.to_csv("guesses.csv", index=False)
    assert "900 suggestions" in cli("-C", project.folder, "add", "guesses.csv", "--suggestions", "old").stdout
    assert project.export().equals(before) and project.status().model_is_stale
    trained = project.retrain()
    [source], tested = trained.sources, before[before["split"] == "test"]
    assert source.metrics["accuracy"] == pytest.approx(1 - SLIPS[MANY["id"].isin(tested["id"])].mean())
    assert (source.model_metrics, source.together_metrics) == (trained.alone, trained.metrics)
    assert trained.metrics["accuracy"] > max(untaught, source.metrics["accuracy"]) + 0.15
    assert trained.alone["accuracy"] > untaught + 0.1
    assert [point.value for point in trained.curve if point.arm == "active"][-1] == pytest.approx(
        trained.metrics["accuracy"]
    )

    predicted = project.predict(probabilities=True)
    assert share_right(predicted, MANY) > 0.9
    assert predicted["confidence"].mean() == pytest.approx(share_right(predicted, MANY), abs=0.08)
    assert predicted.filter(like="p_").max(axis=1).to_numpy() == pytest.approx(
        predicted["confidence"], abs=1e-3
    )
    # An item without a suggestion gets what an exported model gives, in whatever company it is predicted.
    new = topics(40, seed=1).assign(text=lambda rows: rows["text"] + " new")
    mixed = project.predict(pd.concat([new, MANY[:40]]).drop(columns="label").sample(frac=1, random_state=0))
    project.export_model("model")
    exported, mixed = Predictor("model").predict(new["text"].tolist()), mixed.set_index("id")
    assert mixed.loc[new["id"], "prediction"].tolist() == exported["prediction"].tolist()
    assert mixed.loc[new["id"], "confidence"].to_numpy() == pytest.approx(exported["confidence"], abs=1e-4)
    pooled = predicted.set_index("id").filter(mixed.index, axis=0)
    assert mixed.loc[pooled.index, "confidence"].to_numpy() == pytest.approx(pooled["confidence"], abs=1e-4)
    assert not [*Path("model").rglob("sources.json")]
    assert json.loads(Path("model/alloop-model.json").read_text())["metrics"] == trained.alone

    batch = project.acquire(60, to="frame").frame
    is_tested = batch["id"].isin(Workspace(Folder(project.folder)).snapshot.holdout.lane["id"])
    assert set(batch.loc[is_tested, "suggestion"]) == {""}
    offered = batch[batch["suggestion"] != ""].set_index("id")["suggestion"]
    assert (
        len(offered) and offered.to_dict() == predicted.set_index("id")["prediction"][offered.index].to_dict()
    )

    project.merge_classes("c0", into="c1")
    assert share_right(project.predict(), MANY.replace({"label": {"c0": "c1"}})) > 0.9
    assert "old" in Path(project.report().html).read_text().partition("<h2>Suggestions")[2]


def test_a_useless_source_costs_nothing_and_stops_being_offered(make_project):
    project = make_project(ROWS.assign(label=ROWS["label"][:200]), test_size=0)
    quickly_retrained(project)
    before = project.predict()
    project.add(with_slips(ROWS, 1)[["id", "label"]], suggestions="noise")
    assert "no gain from 'noise'" in said(quickly_retrained(project))
    assert project.predict()["prediction"].equals(before["prediction"])


def test_a_rule_for_one_class_counts_where_it_fires(make_project):
    project = make_project(ROWS.assign(label=ROWS["label"][:200]), test_size=0)
    hits = ROWS[ROWS["label"] == "c0"]
    project.add(hits[["id", "label"]], suggestions="rule")
    project.retrain()
    predicted = project.predict()
    fired = predicted["id"].isin(hits["id"])
    assert (
        share_right(predicted[fired], ROWS) > 0.95 and (predicted["prediction"][~fired] == "c0").mean() < 0.3
    )


def test_labels_that_only_correct_a_source_do_not_condemn_it(make_project, label_round):
    source = with_slips(ROWS, 0.2)
    corrections = ROWS["label"].where(source["label"] != ROWS["label"]).mask(ROWS.index > 450)
    project = make_project(ROWS.assign(label=corrections), test_size=0)
    project.add(source[["id", "label"]], suggestions="llm")
    assert "mainly the mistakes" in said(quickly_retrained(project))
    label_round(project, 40, ROWS, strategy="random")
    assert "only alloop's items weigh" in said(quickly_retrained(project))
    assert share_right(project.predict(), ROWS) > 0.9


def test_without_labels_the_sources_answer_and_nothing_is_called_checked(make_project):
    project = make_project(ROWS.drop(columns="label"), labels=CLASSES, test_size=100)
    with pytest.raises(AlloopError, match="no training labels"):
        project.retrain()
    project.add(ROWS[:500], suggestions="first")
    project.add(ROWS[:500], suggestions="second")
    project.add(with_slips(ROWS, 1)[:500], suggestions="outvoted")
    with pytest.raises(AlloopError, match=r"no model yet\. Run `alloop retrain`"):
        project.predict()
    trained = project.retrain()
    predicted = project.predict()
    assert "Nothing has been checked" in said(trained) and not trained.metrics
    assert "Nothing has been checked" in " ".join(predicted.attrs["notes"])
    assert share_right(predicted[:500], ROWS) == 1 and share_right(predicted[500:], ROWS) > 0.7
    assert project.export().empty and project.acquire(20, dry_run=True).picked_by.get("cold-start")
    assert "Trained a new model on 0 labels and the suggestions" in said(project.remove("0-1"))
    assert (
        len(project.predict()) == 599 and len(pd.read_parquet(project.folder / "suggestions.parquet")) == 1497
    )


def test_a_source_leads_the_search_for_a_rare_class(make_project, label_round):
    rows = ROWS.assign(label=np.where((ROWS["label"] == "c0") & (ROWS.index % 3 == 0), "yes", "no"))
    project = make_project(rows.drop(columns="label"), labels=["yes", "no"], positive="yes")
    project.add(with_slips(rows, 0.1), suggestions="llm")
    for _ in range(2):  # first with no label, and then with the source weighed
        quickly_retrained(project)
        assert (label_round(project, 12, rows, strategy="relevance")["label"] == "yes").mean() > 0.7


@pytest.mark.parametrize("name", tasks.task_names())
def test_every_task_takes_the_answers_of_a_source_that_is_better_than_its_model(name):
    campaign = Campaign(name)
    project, metric, covered = campaign.project, campaign.task.metric.name, campaign.typed.index[::2]
    project.add(campaign.typed[covered].rename(campaign.column).reset_index(), suggestions="oracle")

    def predicted_right():
        project.predict(out="predicted.csv")
        found = pd.read_csv("predicted.csv", dtype=str, keep_default_na=False).set_index("id")["prediction"]
        return (found == campaign.typed[found.index]).groupby(found.index.isin(covered)).mean()

    offered = project.acquire(70, to="batch.csv") and pd.read_csv("batch.csv", dtype=str).dropna(
        subset="suggestion"
    )
    assert (offered["suggestion"] == offered["id"].map(campaign.typed[covered])).all() and len(offered) > 5
    campaign.answer("batch.csv")
    # The curve is made in the same way for every task, so one of them is enough for that.
    [source] = (project.retrain() if name == "ner" else quickly_retrained(project)).sources
    assert source.together_metrics[metric] > 0.9 and predicted_right()[True] > 0.9
    assert len(project.export()) == 70 and project.acquire(10, dry_run=True).count == 10
