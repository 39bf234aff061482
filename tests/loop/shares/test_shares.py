"""`shares` on real projects with synthetic messages."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Project, UsageError
from alloop.loop.shares import survey
from alloop.loop.shares.command import pool_shares
from alloop.loop.shares.population import Population
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.campaign import Campaign
from tests.support.finishing import Finisher, noisy_messages
from tests.support.helpers import fill_in
from tests.support.tidy_messages import patient_messages

COLUMNS = ["class", "share", "low", "high"]


def opened(project):
    return Workspace(Folder(project.folder))


def train(project):
    """Fit the model alone, without the many fits of the curve."""
    retrain(opened(project), arms=False)


def answer(project, truth, path="batch.csv"):
    batch = fill_in(path, truth.set_index("id")["label"])
    project.pull(path)
    return batch


def assert_holds(table, truth):
    """One of many 95% intervals is expected to miss, so each may be missed by half its own reach."""
    true = table["class"].map(truth["label"].value_counts(normalize=True)).fillna(0)
    share, low, high = (table[name] for name in COLUMNS[1:])
    assert true.between(low - (share - low) / 2, high + (high - share) / 2).all(), table.assign(true=true)
    assert share.between(low, high).all() and share.sum() == pytest.approx(1)


def width(table):
    return (table["high"] - table["low"]).mean()


def notes(table):
    return " ".join(table.attrs["notes"])


@pytest.fixture(scope="module")
def rows(messages):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(messages)) % 90, "D")
    return messages[["id", "text", "label"]].assign(
        date=days.strftime("%Y-%m-%d"), group=["b", "a", ""] * 200
    )


@pytest.fixture(scope="module")
def later(messages):
    """Next month's messages, in which billing is far commoner."""
    new = patient_messages(900, seed=5)[["id", "text", "label"]]
    new = new[~new["text"].isin(messages["text"]) & ((new["label"] == "billing") | (new.index % 4 == 0))]
    return new.assign(id="new-" + new["id"].astype(str))


def started(folder, rows, **options):
    project = Project(folder)
    labels = sorted({*rows["label"]})
    project.init(rows.drop(columns="label"), labels=labels, encoder="ngram", seed=1, **options)
    return project


def draw(project, k, truth, control=1):
    batch = project.acquire(k, to="frame", control=control).frame
    project.pull(batch.assign(label=batch["id"].map(truth.set_index("id")["label"])))


@pytest.fixture(scope="module")
def drawn_once(tmp_path_factory, rows):
    project = started(tmp_path_factory.mktemp("drawn"), rows, test_size=80)
    draw(project, 200, rows)
    train(project)
    return project


@pytest.fixture
def drawn(drawn_once):
    """A project with 80 test labels, 120 control labels and a model."""
    return Project(shutil.copytree(drawn_once.folder, "drawn"))


def test_the_pool_is_estimated_overall_and_by_groups(drawn, rows, cli, stored):
    draw(drawn, 100, rows, control=0)
    before, table = stored(drawn), drawn.shares()
    assert_holds(table, rows)
    assert list(table) == COLUMNS and stored(drawn) == before and width(table) < 0.06
    assert (table.attrs["basis"], table.attrs["labeled"], table.attrs["drawn"]) == ("draw", 300, 200)

    arguments = ["shares", "--by", "date:month", "--by", "group", "-C", drawn.folder]
    printed, written = cli(*arguments, "--out", "shares.csv", "--json").json, pd.read_csv("shares.csv")
    assert (
        list(written) == ["date", "group", *COLUMNS] and len(written) == len(printed["shares"]) == 3 * 3 * 8
    )
    assert [each["by"]["group"] for each in printed["groups"][:3]] == ["a", "b", ""]
    assert printed["shares"][-1]["group"] is None and sum(each["rows"] for each in printed["groups"]) == 600
    for (month, group), own in written.fillna("").groupby(["date", "group"]):
        assert_holds(own, rows[rows["date"].str.startswith(month) & (rows["group"] == group)])
    chart = cli(*arguments).stdout
    assert "2024-03, (blank)" in chart and "█" in chart and "95% interval" in chart


def test_a_labelled_pool_is_counted_exactly_with_its_copies_and_needs_no_model(make_project):
    texts = ["a bill", "a bill", "a bill", "a rash", "a note"]
    pool = pd.DataFrame({"id": [*"vwxyz"], "text": texts, "label": [*"AAABB"], "class": [1, 1, 10, 10, 2]})
    project = make_project(pool, test_size=0)
    table = project.shares()
    assert table.to_numpy().tolist() == [["A", 0.6, 0.6, 0.6], ["B", 0.4, 0.4, 0.4]]
    assert table.attrs["basis"] == "labels" and table.attrs["audit_items"] is None
    by_class = project.shares(by="class").query("`class` == 'A'")
    assert by_class[["user_class", "share"]].to_numpy().tolist() == [["1", 1], ["2", 0], ["10", 0.5]]


def test_labels_from_a_file_are_no_draw(make_project, rows, cli):
    chosen = (rows["label"] == "billing") | (rows.index < 60)
    project = make_project(
        rows.assign(label=rows["label"].where(chosen)),
        labels=sorted({*rows["label"]}),
        test=rows[-50:].assign(id=range(50)),
    )
    with pytest.raises(AlloopError, match="Shares need a model"):
        project.shares()
    train(project)
    table = project.shares()
    assert table.attrs["basis"] == "model" and table.attrs["audit_items"] and not table.attrs["drawn"]
    assert width(table) == pytest.approx(1 - table.attrs["labeled"] / table.attrs["rows"])
    chart = cli("shares", "-C", project.folder).stdout
    assert "uncorrected guess" in chart and "95%" not in chart and "--audit --to audit.csv" in chart

    assert project.shares(audit=True, to="batch.csv").attrs["batch"]["count"] == table.attrs["audit_items"]
    answer(project, rows)
    assert_holds(table := project.shares(), rows[:-50])
    assert table.attrs["basis"] == "draw" and table.attrs["audits"][0]["wrong"] is not None


@pytest.mark.parametrize("when", ["before", "after"])
def test_labelling_every_item_of_one_class_does_not_count_it_twice(rows, when):
    project, common = started("project", rows, test_size=80), rows["label"].mode()[0]
    if when == "after":
        draw(project, 200, rows)
    project.add(rows.loc[rows["label"] == common, ["id", "label"]])
    if when == "before":
        draw(project, 200, rows)
    assert_holds(table := project.shares(), rows)
    assert "No model has helped" in notes(table)
    assert table.set_index("class")["share"][common] == pytest.approx(
        (rows["label"] == common).mean(), abs=0.025
    )


def test_a_model_is_not_judged_by_the_labels_that_it_has_learned(rows):
    coins = rows.assign(label=np.random.default_rng(0).choice(["heads", "tails"], len(rows)))
    project = started("project", coins, test_size=0)
    draw(project, 150, coins)
    plain = project.shares()
    train(project)
    assert_holds(table := project.shares(), coins)
    assert width(table) == pytest.approx(width(plain), rel=0.1)


def test_a_file_needs_its_own_audit_which_also_serves_route(drawn, rows, later, cli):
    later.drop(columns="label").to_csv("new.csv", index=False)
    table = drawn.shares("new.csv")
    assert table.attrs["basis"] == "model" and "not from this file" in table.attrs["statement"]
    assert (table["low"] == 0).all() and (table["high"] == 1).all()
    assert_holds(pd.DataFrame(pool := table.attrs["pool"]["classes"]).rename(columns={"name": "class"}), rows)
    with pytest.raises(UsageError, match="Say where the audit goes"):
        drawn.shares("new.csv", audit=True)

    sent = cli("shares", "new.csv", "--audit", "--to", "batch.csv", "-C", drawn.folder).stdout
    assert "pull --from batch.csv" in sent and "once all of them are" in notes(drawn.shares("new.csv"))
    assert len(answer(drawn, later)) == table.attrs["audit_items"]
    assert_holds(table := drawn.shares(later[::-1].drop(columns="label")), later)
    assert table.attrs["basis"] == "draw" and table.attrs["pool"]["classes"] == pool
    chart = cli("shares", "new.csv", "-C", drawn.folder).stdout
    assert (
        "↑" in next(line for line in chart.splitlines() if "billing" in line) and "audit of a file" in chart
    )
    assert drawn.route("new.csv", human_share=0.3).attrs["basis"] == "audit"


def test_the_pools_draws_speak_for_a_file_of_its_own_rows(drawn, rows):
    half = rows[::2]
    assert_holds(table := drawn.shares(half.drop(columns="label")), half)
    assert table.attrs["basis"] == "draw" and not table.attrs["uncovered"]


def test_items_that_are_unlike_any_label_are_shown_and_sent(drawn, later):
    kinds = [f"Zugverspätung {n} Gleisänderung {n % 7} Schienenersatzverkehr Fahrkarte" for n in range(60)]
    new = pd.DataFrame({"text": [*later["text"], *kinds]})
    summary = drawn.shares(new, to="batch.csv").attrs
    assert summary["unlike"] and summary["batch"]["count"] == len(batch := pd.read_csv("batch.csv"))
    assert batch["text"].isin(kinds).sum() >= 20
    assert "Nothing was sent" in notes(drawn.shares(drawn.export()[["text"]], to="more.csv"))


def test_an_addition_is_not_covered_until_a_draw_reaches_it(drawn, rows, later):
    drawn.add(later.drop(columns="label"))
    both, table = pd.concat([rows, later]), drawn.shares()
    assert_holds(table, both)
    assert table.attrs["uncovered"] == len(later) and table.attrs["audit_items"]
    assert width(table) > len(later) / len(both)
    draw(drawn, 120, both)
    assert_holds(table := drawn.shares(), both)
    assert not table.attrs["uncovered"] and width(table) < 0.1


def test_drawn_items_without_a_label_could_have_any_class(rows):
    project = started("project", rows, test_size=0)
    project.acquire(200, to="batch.csv", control=1)
    typed = rows["label"].replace({"billing": "(skip)", "referral": "(no class)"})
    batch = answer(project, rows.assign(label=typed))
    assert_holds(table := project.shares(), rows.replace({"label": {"referral": "(no class)"}}))
    assert table["class"].iloc[-1] == "(no class)" and "skipped or tied" in notes(table)

    project.acquire(100, to="more.csv", control=1)
    fill_in("more.csv", rows.set_index("id")["label"][:30])
    project.pull("more.csv")
    assert "round 2 will narrow" in notes(begun := project.shares()) and width(begun) < 1.05 * width(table)

    gone = batch["id"][batch["id"].isin(rows["id"][rows["label"] == "test results"])]
    project.remove(*gone)
    left = rows[~rows["id"].isin(gone)].replace({"label": {"referral": "(no class)"}})
    assert_holds(table := project.shares(), left)
    assert "were removed" in notes(table)


def test_a_source_that_answered_only_the_drawn_items_is_left_out(rows):
    project = started("project", rows, test_size=80)
    batch = project.acquire(200, to="frame", control=1).frame
    right = batch.assign(label=batch["id"].map(rows.set_index("id")["label"]))
    project.add(right[["id", "label"]], suggestions="oracle")
    project.pull(right)
    train(project)
    assert_holds(table := project.shares(), rows)
    assert "do not use 'oracle'" in notes(table)


def test_drawn_items_keep_the_answers_that_were_asked_as_checks_if_all_others_have_one(rows):
    coins = rows.assign(label=np.random.default_rng(0).choice(["heads", "tails"], len(rows)))
    project = started("project", coins, test_size=0)
    project.add(coins[["id", "label"]], suggestions="oracle")
    draw(project, 100, coins)
    # `suggest` marks its answers for the training items in this way.
    table = pd.read_parquet(path := project.folder / "suggestions.parquet")
    checks = table["key"].isin(opened(project).snapshot.training_items["key"])
    table.assign(for_checking=checks).to_parquet(path)
    train(project)
    assert_holds(table := project.shares(), coins)
    assert width(table) < 0.08


def test_a_weighted_test_draw_is_weighted(make_project, rows):
    truth = rows.assign(label=np.where(rows["label"] == "billing", "billing", "other"))
    project = make_project(
        truth.assign(label=truth["label"].where(truth.index < 60)), positive="billing", test_size=60
    )
    train(project)
    draw(project, 150, truth, control=0)
    assert_holds(table := project.shares(), truth)
    assert (
        opened(project).snapshot.holdout.weighted and 30 < table.attrs["drawn"] <= 60 and width(table) < 0.2
    )


def test_a_project_with_a_target_accuracy_uses_its_first_batch_and_its_drafts_audit(tmp_path):
    pool = noisy_messages(900)
    finisher = Finisher.start(tmp_path / "goal", pool, pool.drop(columns="label")).until("audit")
    assert_holds(early := finisher.project.shares(), pool)
    assert_holds(table := finisher.until().project.shares(), pool)
    assert table.attrs["drawn"] > early.attrs["drawn"] >= 60 and width(table) < width(early)


def test_the_report_charts_the_pools_shares(drawn):
    drawn.rename_class("billing", "<b>$5 or $6")
    page = Path(drawn.report().html).read_text().partition("What the pool holds")[2].partition("</table>")[0]
    assert page.count("&lt;b&gt;$5 or $6") == 3 and "<b>" not in page
    assert all(f"{share:.1%}" in page for share in drawn.shares()["share"])


def test_a_glance_at_a_large_pool_predicts_only_a_sample(drawn, rows, monkeypatch):
    monkeypatch.setattr(survey, "GLANCED_AT", 150)
    workspace = opened(drawn)
    glance = survey.Survey.of(
        workspace, Population.of(workspace.snapshot, None), workspace.model(), glance=True
    )
    assert glance.study.predicted_NC.any(1).sum() < 400 and glance.rows_N.sum() == pytest.approx(600)
    classes = pd.DataFrame(pool_shares(workspace, workspace.model()).classes)
    assert_holds(classes.rename(columns={"name": "class"}), rows)


def test_the_result_does_not_replace_the_file_that_it_is_about(drawn, later):
    later.to_csv("new.csv")
    before = Path("new.csv").read_bytes()
    with pytest.raises(AlloopError):
        drawn.shares("new.csv", out="new.csv")
    with pytest.raises(UsageError, match="the same file"):
        drawn.shares(out="a.csv", to="a.csv", audit=True)
    with pytest.raises(AlloopError, match=r"no column 'day'.*'date'"):
        drawn.shares(by="day")
    assert Path("new.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["pairs", "multilabel", "ner", "qa"])
def test_every_task_has_shares(name):
    campaign = Campaign(name)
    campaign.round(100)
    train(campaign.project)
    table, task = campaign.project.shares().set_index("class"), campaign.task
    had = [
        {task.classes.names[each] for each in task.labels.classes_of(value)}
        if task.has_classes
        else {"answered"}
        if task.labels.spans_of(value)
        else set()
        for value in campaign.rows["value"]
    ]
    true = pd.Series({each: np.mean([each in own for own in had]) for each in table.index})
    assert true.between(table["low"], table["high"]).all() and true.max() > 0.2
    assert table.attrs["basis"] == "draw" and width(table) < 0.4
