"""Another model's labels: learnt from, checked, and never taken for people's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from alloop import tasks
from alloop.loop.training.dawid_skene import Said, with_sources
from alloop.loop.training.teaching import taught
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.campaign import Campaign


def topics(size=1500, seed=0):
    """Synthetic texts of six classes, each with so many words that a few labels cannot show them all."""
    random = np.random.default_rng(seed)
    words = ["".join(each) for each in np.random.default_rng(9).choice([*"abcdefghijklmnop"], (240, 7))]
    labels = random.integers(6, size=size)
    texts = [f"{words[40 * label + random.integers(40)]} {n}" for n, label in enumerate(labels)]
    return pd.DataFrame(
        {"id": [f"{seed}-{n}" for n in range(size)], "text": texts, "label": [f"c{n}" for n in labels]}
    )


ROWS = topics()
# It mostly takes two classes for each other.
SLIPS = np.random.default_rng(1).random(len(ROWS)) < ROWS["label"].map({"c0": 0.9, "c1": 0.9}).fillna(0)
CONFUSED = ROWS.assign(label=ROWS["label"].mask(SLIPS, ROWS["label"].map({"c0": "c1", "c1": "c0"})))


@pytest.fixture
def project(make_project):
    return make_project(ROWS.drop(columns="label"), labels=sorted(set(ROWS["label"])), test_size=150)


def test_they_teach_and_are_scored_but_are_never_labels(project, label_round, cli):
    label_round(project, 200, ROWS)
    alone = project.retrain().metrics["accuracy"]
    before = project.export()
    CONFUSED.to_csv("guesses.csv", index=False)
    assert (
        "1,500 suggestions" in cli("-C", project.folder, "add", "guesses.csv", "--suggestions", "old").stdout
    )
    assert project.export().equals(before) and project.status().model_is_stale
    trained = project.retrain()
    [source], tested = trained.sources, before[before["split"] == "test"]
    assert source.metrics["accuracy"] == pytest.approx(1 - SLIPS[ROWS["id"].isin(tested["id"])].mean())
    assert source.model_metrics == trained.metrics and trained.labels == 120
    assert trained.metrics["accuracy"] > max(alone, source.metrics["accuracy"]) + 0.03
    assert (
        project.add("guesses.csv", suggestions="OLD").suggestions == 1500
        and not project.status().model_is_stale
    )
    assert "Suggestions" in cli("-C", project.folder, "status").stdout

    acquired = project.acquire(60, to="frame")
    assert "the model and the suggestions disagree" in " ".join(acquired.notes)
    lane = Workspace(Folder(project.folder)).snapshot.holdout.lane["id"]
    assert set(acquired.frame.loc[acquired.frame["id"].isin(lane), "suggestion"]) == {""}

    project.merge_classes("c0", into="c1")
    assert project.status().sources[0].metrics["accuracy"] > source.metrics["accuracy"] + 0.05
    project.remove("0-1")
    assert len(pd.read_parquet(project.folder / "suggestions.parquet")) == 1499
    assert "old" in Path(project.report().html).read_text().partition("<h2>Suggestions")[2]


def test_a_useless_source_does_no_harm_and_stops_being_offered(project, label_round):
    project.add(
        ROWS.assign(label=ROWS["label"].sample(frac=1, random_state=0).to_numpy()), suggestions="noise"
    )
    assert (label_round(project, 350, ROWS)["suggestion"] != "").any()  # all that there is, at first
    noisy = project.retrain().metrics["accuracy"]
    assert "disagree" not in " ".join(project.acquire(20, dry_run=True).notes)
    project.add(ROWS.assign(label=ROWS["label"][:1]), suggestions="noise")  # blanks take the others back
    assert project.status().sources[0].items == 1 and noisy > project.retrain().metrics["accuracy"] - 0.04


def test_a_rule_that_only_fires_for_one_class_counts_and_a_twin_does_not_double_it():
    torch.manual_seed(0)
    truth, flat = torch.randint(2, (1200,)), torch.zeros(1200, 2)
    fires = torch.rand(1200) < torch.where(truth == 1, 0.6, 0.2)
    rule = Said(torch.where(fires, 1, -1), torch.zeros(1200))
    for sources in ([rule], [rule, rule]):
        sure = with_sources(flat, truth[:400], sources, 1200).softmax(1)[fires[400:], 1]
        assert float(sure.mean()) == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("name", tasks.task_names())
def test_every_task_learns_from_a_source_that_is_better_than_its_model(name):
    campaign = Campaign(name)
    project, metric = campaign.project, campaign.task.metric.name
    project.add(
        pd.DataFrame({"id": campaign.rows.index, campaign.column: campaign.typed.to_numpy()}),
        suggestions="oracle",
    )
    campaign.round(100)
    [source] = project.retrain().sources
    assert source.metrics[metric] > 0.95 and source.model_metrics and len(project.export()) == 100
    workspace = Workspace(Folder(project.folder))
    snapshot, trials = workspace.snapshot, workspace.trials()
    lessons = taught(snapshot, workspace.task, snapshot.with_content(snapshot.training_items), trials._fit)
    assert (
        len(lessons) > 20
        and set(lessons["lane"]) == {"train"}
        and not lessons["key"].isin(snapshot.training_items["key"]).any()
    )
