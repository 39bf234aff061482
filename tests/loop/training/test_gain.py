"""The estimated gain and the pace of test labels, as a project shows them."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import Project
from alloop.loop.routing.advice import _way_to_more
from alloop.loop.store import Store
from alloop.loop.trials import Trials
from alloop.report.figures import deferral_listing
from alloop.results import Deferral, DeferralRow
from alloop.store.folder import Folder
from tests.support.helpers import configure, fill_in


def synthetic_rows(size, first=0):
    """Four classes, each with many words of its own, so that the score goes on rising with the labels."""
    generator = np.random.default_rng(first)
    classes = generator.integers(4, size=size)
    words = 4 * generator.zipf(1.2, (size, 3)).clip(max=10**6) + classes[:, None]
    letters = str.maketrans("0123456789", "abcdefghij")
    texts = [
        " ".join([*(str(word).translate(letters) for word in row), str(n)])
        for n, row in enumerate(words, first)
    ]
    ids = [f"i{number}" for number in range(first, first + size)]
    return pd.DataFrame({"id": ids, "text": texts, "label": np.array(["w", "x", "y", "z"])[classes]})


ROWS = synthetic_rows(600)
TRUTH = ROWS.set_index("id")["label"]


@pytest.fixture(scope="module")
def two_rounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gain")
    ROWS.drop(columns="label").to_csv(folder / "items.csv", index=False)
    project = Project(folder / "project")
    project.init(folder / "items.csv", labels=["w", "x", "y", "z"], encoder="ngram")
    for number in range(2):
        project.acquire(130, to=folder / f"{number}.csv")
        fill_in(folder / f"{number}.csv", TRUTH)
        project.pull(folder / f"{number}.csv")
        result = project.retrain()
    return project.folder, result


@pytest.fixture
def campaign(two_rounds):
    return Project(shutil.copytree(two_rounds[0], "campaign"))


def test_retrain_status_and_the_report_say_one_estimate_apart_from_the_measured(two_rounds, campaign, cli):
    result = two_rounds[1]
    estimate = cli("-C", "campaign", "status", "--json").json["estimate"]
    assert estimate == vars(result.estimate)
    assert list(estimate)[:5] == ["labels", "gain", "low", "high", "random_labels"]
    assert estimate["test_labels"] == result.test_items == 100
    assert -260 <= estimate["saved_low"] < 0  # 100 test labels are more than so short a campaign can save
    assert estimate["labels"] == result.labels == 160
    assert -0.3 < estimate["low"] < estimate["gain"] < estimate["high"] < 0.3

    estimated, measured = result.verdict.split("\n\n")
    assert estimated.startswith("Estimated: at 160 labels")
    assert "Counting the 100 test labels as a cost" in estimated
    assert f"{100 * estimate['low']:+.1f} to {100 * estimate['high']:+.1f}" in estimated
    assert measured.startswith("Measured: at ")
    assert campaign.status().verdict == result.verdict
    printed, page = cli("-C", "campaign", "status").output, Path(campaign.report().html).read_text()
    assert "(estimated)" in printed and "(estimated)" in page
    assert "Estimated at 160 labels" in printed and "Estimated: at 160" in page


def test_status_gives_the_estimate_without_torch(campaign):
    check = "import alloop, sys; print(alloop.Project('campaign').status().estimate.labels, *sys.modules)"
    labels, *modules = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert labels == "160"
    assert "torch" not in modules


def correct(project, split):
    row = project.export().query("split == @split")[:1]
    row[["id"]].assign(label="x" if row["label"].item() == "w" else "w").to_csv("mended.csv", index=False)
    project.add("mended.csv")


def grow(project):
    synthetic_rows(300, first=600).drop(columns="label").to_csv("more.csv", index=False)
    project.add("more.csv")


@pytest.mark.parametrize(
    "change",
    [
        lambda project: correct(project, "train"),
        lambda project: correct(project, "test"),
        lambda project: project.merge_classes("w", into="x"),
        grow,
    ],
    ids=["training label", "test label", "merge", "segment"],
)
def test_the_last_estimate_stands_when_labels_change_and_is_not_called_current(two_rounds, campaign, change):
    change(campaign)
    status = campaign.status()
    assert (status.estimate, status.figures_are_current) == (two_rounds[1].estimate, False)
    assert "today" not in status.verdict


def test_a_new_segment_has_no_estimate_before_its_own_picks(campaign):
    grow(campaign)
    result = campaign.retrain()
    assert result.estimate is None
    assert "no training label has come from a batch since the pool grew" in result.verdict


def test_only_the_estimate_refits_when_the_test_set_grows(campaign, monkeypatch):
    pool = pd.read_parquet("campaign/pool.parquet")
    due = pool[(pool["lane"] == "test") & ~pool["id"].isin(campaign.export()["id"])].nsmallest(10, "order")
    ROWS[ROWS["id"].isin(due["id"])].to_csv("tests.csv", index=False)
    campaign.add("tests.csv")
    fitted, fit = [], Trials._trial  # the curve's and the estimate's fits, and not the user's model
    monkeypatch.setattr(Trials, "_trial", lambda trials, items: fitted.append(items) or fit(trials, items))
    result = campaign.retrain()
    assert (result.test_items, len(fitted)) == (110, 9)
    fitted.clear()
    assert campaign.retrain().estimate == result.estimate
    assert not fitted


def test_an_unanswered_control_item_does_not_end_the_estimate(make_project):
    project = make_project(ROWS.drop(columns="label"), labels=["w", "x", "y", "z"])
    project.acquire(260, to="batch.csv")
    sent = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")
    fill_in("batch.csv", TRUTH.drop(sent.query("arm == 'random' and rank == 1")["id"]))
    project.pull("batch.csv")
    result = project.retrain()
    assert result.estimate.labels == 159
    assert "No model has picked any label yet" in result.verdict


@pytest.mark.parametrize(
    ("options", "why"),
    [({"control": 0}, "your own test set cannot stand in"), ({"strategy": "random"}, "all picked at random")],
)
def test_with_nothing_to_compare_it_says_why(make_project, label_round, options, why):
    ROWS[300:].to_csv("test.csv", index=False)
    project = make_project(ROWS[:300].drop(columns="label"), test="test.csv")
    label_round(project, 70, ROWS, **options)
    result = project.retrain()
    assert result.estimate is None
    assert why in result.verdict


def test_the_users_own_test_set_costs_no_labels(make_project, label_round):
    ROWS[400:].to_csv("test.csv", index=False)
    project = make_project(ROWS[:400].drop(columns="label"), test="test.csv")
    label_round(project, 120, ROWS, control=0.5)
    result = project.retrain()
    assert result.estimate.test_labels == 0
    assert "as a cost" not in result.verdict


def test_questions_that_share_contexts_get_an_estimate(tiny):
    rows = pd.DataFrame(
        (f"{question}-{number}", question, f"Ann{number} lives in Oslo.", answer)
        for number in range(260)
        for question, answer in [("Who?", f"Ann{number}"), ("Where?", "Oslo")]
    ).set_axis(["id", "question", "context", "answer"], axis=1)
    rows.drop(columns="answer").to_csv("questions.csv", index=False)
    project = Project("questions")
    project.init("questions.csv", task="qa", encoder=tiny())
    configure(project, "training", epochs=1, warmup_epochs=0)
    project.acquire(250, to="batch.csv")
    fill_in("batch.csv", {}, answer=lambda batch: batch["id"].map(rows.set_index("id")["answer"]))
    project.pull("batch.csv")
    result = project.retrain()
    assert result.estimate.labels == 150
    assert result.estimate.low < result.estimate.gain < result.estimate.high
    assert "points of F1" in result.verdict.split("\n\n")[0]


def test_too_few_labels_give_no_interval(make_project, label_round, cli):
    project = make_project(ROWS[:100].drop(columns="label"), labels=["w", "x", "y", "z"], test_size=2)
    label_round(project, 40, ROWS, control=0.4)
    result = project.retrain()
    assert result.estimate is None
    assert any(point.high - point.low == 2 for point in result.curve)
    assert result.verdict.count("too few labels") == 2
    for shown in (cli("-C", project.folder, "status").output, Path(project.report().html).read_text()):
        assert "too few labels" in shown
        assert "-100.0" not in shown


def sent_tests(project, sizes):
    counts = []
    for k in sizes:
        Path("batch.csv").unlink(missing_ok=True)
        counts.append(project.acquire(k, to="batch.csv", control=1).picked_by.get("test", 0))
    return counts


@pytest.fixture
def large(make_project):
    return make_project(synthetic_rows(2500).drop(columns="label"), labels=["w", "x", "y", "z"])


def test_test_labels_are_a_quarter_from_400_and_test_size_hurries_them(large):
    assert sent_tests(large, [200, 200, 3, 397]) == [80, 20, 0, 100]
    configure(large, "data", test_size=500)
    assert sent_tests(large, [200]) == [80]


def test_route_says_how_to_get_test_labels_sooner(large):
    assert "set `test_size = 500`" in _way_to_more(
        Store(Folder(large.folder)).snapshot, None, have=0, wanted=200
    )


def test_a_metric_may_be_missing_from_some_deferral_rows():
    rows = [DeferralRow(0.0, {"a": 0.1, "b": 0.2}, {"a": 0.3}), DeferralRow(0.1, {"b": 0.4}, {"a": 0.5})]
    assert deferral_listing(Deferral(rows, [])).rows == [["0%", 0.1, 0.2, 0.3], ["10%", None, 0.4, 0.5]]
