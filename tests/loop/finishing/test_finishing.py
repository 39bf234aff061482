"""A project with a target accuracy finishes by itself, and keeps its promise whatever the user does."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, UsageError
from alloop.evaluation.finishing.bound import most_unseen
from alloop.loop.finishing.standing import Audited
from tests.support.campaign import TASK_NAMES, Campaign, offer_more_tasks
from tests.support.finishing import Finisher, noisy_messages
from tests.support.helpers import configure, said

pytestmark = pytest.mark.xdist_group("finishing")  # The stages are then made only once.
EVERY = noisy_messages(1500)
POOL, LATER = EVERY[:900], EVERY[900:]


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """One campaign, as it was just before its audit and at its end."""
    folder = tmp_path_factory.mktemp("stages")
    before = Finisher.start(folder / "before", EVERY, POOL.drop(columns="label")).until("audit")
    return before, before.copy(folder / "end").until()


@pytest.fixture
def ready(stages):
    return stages[0].copy()


@pytest.fixture
def done(stages):
    return stages[1].copy()


def risks(finisher):
    draws = json.loads((finisher.project.folder / "project.json").read_text())["draws"]
    return [draw["draft"]["risk"] for draw in draws if draw["draft"]]


def test_it_finishes_with_no_label_spent_on_tests_and_needs_no_route(done, cli):
    status = done.project.status()
    finish, rows = status.finish, done.project.export(finished=True)
    assert finish.certified and finish.labels_left == 0 and "export --finished" in status.next_step
    assert finish.by_people == status.train_labels == sum(finish.spent.values()) < 0.6 * len(POOL)
    assert finish.spent["audit"] and not status.test_labels and not status.other_labels
    assert len(rows) == len(POOL) and (rows["labeled_by"] == "model").sum() == finish.by_model
    assert 0 < done.mistakes() <= finish.most_errors <= 90
    assert finish.promised >= 0.9 and finish.statement in rows.attrs["notes"]
    assert [point.labels for point in finish.progress] == sorted({point.labels for point in finish.progress})
    assert cli("-C", "copy", "status", "--json").json["finish"]["certified"] is True
    with pytest.raises(AlloopError, match="Nothing more is needed"):
        done.project.acquire(10, to="frame")


def test_the_bound_is_that_of_the_audit_less_the_mistakes_found_since(done):
    draft, drawn = done.stored("drafts").set_index("key"), done.stored("draws").dropna().set_index("key")
    pool = pd.read_parquet(done.project.folder / "pool.parquet").set_index("key")
    state = json.loads((done.project.folder / "project.json").read_text())
    wrong = draft["value"].map(state["classes"]) != pool.loc[draft.index, "id"].map(done.truth)
    answered = pool.loc[draft.index, "id"].isin(done.project.export()["id"])
    found = wrong[drawn.index]
    unseen = most_unseen(drawn["chance"][found].to_numpy(), state["draws"][-1]["draft"]["least_chance"], 0.04)
    assert done.finish.most_errors == unseen - (wrong & answered).drop(drawn.index).sum()


def test_without_a_goal_finish_is_null_and_with_one_it_starts_unknown(make_project):
    assert make_project().status().finish is None
    project = make_project(name="goal", target_accuracy=0.95)
    assert (project.status().finish.certified, project.status().finish.labels_left) == (False, None)
    with pytest.raises(AlloopError, match="not certified yet"):
        project.export(finished=True)
    with pytest.raises(UsageError, match="Leave out `--control`"):
        project.acquire(10, to="frame", control=0.5)
    first = project.acquire(5000, to="frame")
    assert first.picked_by == {"cold-start": 40, "control": 60} and "100 items and not 5,000" in said(first)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"target_accuracy": 95}, "such as 0.95"), ({"target_accuracy": 0.9, "positive": "a"}, "rare class")],
)
def test_a_target_that_cannot_be_served_is_refused(make_project, options, message):
    with pytest.raises(UsageError, match=message):
        make_project(**options)


def test_an_audit_is_blind_and_drawn_once_however_it_is_sent_withdrawn_and_looked_at(ready, stages):
    project = ready.project
    assert project.acquire(30, dry_run=True).count == 30 and not risks(ready)
    first = project.acquire(30, to="frame")
    assert first.picked_by == {"draft audit": 30}
    assert ready.stored(f"{first.round:04d}/batch")["suggestion"].isna().all()
    ready.answer(first.frame[:10])
    project.withdraw()
    assert not ready.finish.certified and ready.finish.promised is None
    ready.until()
    assert risks(ready) == pytest.approx([0.04])
    pd.testing.assert_frame_equal(ready.stored("draws"), stages[1].stored("draws"))


def test_nothing_more_is_sent_while_the_items_that_are_out_may_be_enough(ready):
    with pytest.raises(AlloopError, match="may be all that is needed"):
        for _ in range(4):
            ready.project.acquire(250, to="frame")
    assert ready.finish.step is None and not ready.finish.certified and ready.finish.labels_left


def test_a_later_model_changes_no_certified_label(done):
    before = done.project.export(finished=True)
    configure(done.project, "model", head="dropout")
    done.project.retrain()
    pd.testing.assert_frame_equal(done.project.export(finished=True), before)


def test_a_higher_target_goes_on_from_the_same_audit(done):
    done.set(target_accuracy=(target := done.finish.promised + 0.005))
    assert not done.finish.certified and done.finish.promised >= 0.9
    with pytest.raises(AlloopError, match="is not certified yet"):
        done.project.export(finished=True)
    assert done.until().mistakes() <= done.finish.most_errors <= (1 - target) * len(POOL)
    assert len(risks(done)) == 1


def test_skipped_audit_items_count_as_wrong_until_they_are_answered(ready):
    batch, honest = ready.project.acquire(1000, to="frame").frame, ready.copy("honest")
    skipped = batch["id"][:8]
    honest.answer(batch)
    ready.answer(batch, skipped)
    assert ready.finish.most_errors > honest.finish.most_errors
    assert ready.finish.left_out == ready.finish.unsettled == 8
    ready.project.withdraw(skipped=True)
    again = ready.project.acquire(8, to="frame").frame
    ready.answer(again)
    assert set(again["id"]) == set(skipped) and ready.finish.most_errors == honest.finish.most_errors


def drafted_items(finisher):
    """The draft's items by id, with how each was labelled, and whether the draft has it wrong."""
    pool = pd.read_parquet(finisher.project.folder / "pool.parquet")
    names = json.loads((finisher.project.folder / "project.json").read_text())["classes"]
    rows = finisher.stored("drafts").merge(pool[["key", "id"]]).set_index("id")
    rows = rows.assign(
        label=rows["value"].map(names), how=finisher.project.export().set_index("id")["picked_by"]
    )
    return rows.assign(wrong=rows["label"] != finisher.truth[rows.index])


def test_removing_items_cannot_lower_the_bound_and_leaves_no_trace(done):
    before, rows = done.finish.most_errors, drafted_items(done)
    harmless = pd.concat([rows.query("how == 'draft audit' and not wrong")[:9], rows[rows["how"].isna()][:1]])
    done.project.remove(*harmless.index)
    assert done.finish.most_errors == before
    mistakes = rows.query("how == 'draft audit' and wrong")[:3]
    done.project.remove(*mistakes.index)
    assert done.finish.most_errors >= before
    gone = [*harmless["key"], *mistakes["key"]]
    assert not any(done.stored(name)["key"].isin(gone).any() for name in ("draws", "drafts"))


def test_correcting_only_the_labels_that_differ_from_the_draft_cannot_lower_the_bound(done):
    before, rows = done.finish.most_errors, drafted_items(done).query("how == 'draft audit' and wrong")
    exported = done.project.export()
    done.project.add(exported.assign(label=exported["id"].map(rows["label"]).fillna(exported["label"])))
    assert (done.project.export().set_index("id")["label"][rows.index] == rows["label"]).all() and len(rows)
    assert done.finish.most_errors == before


def test_items_are_handed_over_blind_after_the_audit(done):
    done.set(target_accuracy=done.finish.promised + 0.005)
    acquired = done.project.acquire(30, to="frame")
    assert acquired.picked_by == {"route": acquired.count}
    assert done.stored(f"{acquired.round:04d}/batch")["suggestion"].isna().all()


def test_a_class_that_the_settings_add_just_before_the_audit_does_not_void_it(ready):
    ready.set(labels=[*ready.project.status().classes, "another"])
    ready.answer(ready.project.acquire(1000, to="frame").frame)
    assert ready.finish.promised is not None


def test_one_unanswered_audit_item_does_not_hold_up_an_addition(ready):
    ready.answer(ready.project.acquire(1000, to="frame").frame[1:])
    ready.project.add(LATER.drop(columns="label"))
    assert ready.project.acquire(50, to="frame").frame["id"].isin(LATER["id"]).all()


def test_a_routing_is_no_way_around_the_target(ready):
    ready.project.route(human_share=0.05)
    with pytest.raises(AlloopError, match=r"not certified yet.*remove `target_accuracy`"):
        ready.project.export(finished=True)


def test_a_pool_that_is_nearly_labelled_needs_next_to_nothing():
    rows = POOL[:300].assign(label=POOL["label"][:275])
    finisher = Finisher.start("project", POOL, rows)
    finisher.project.retrain()
    assert finisher.until().finish.by_model >= 20


def test_a_pool_with_no_label_is_not_certified():
    finisher = Finisher.start("project", POOL[:20])
    batch = finisher.project.acquire(20, to="frame").frame
    finisher.answer(batch, skipped=batch["id"])
    assert not finisher.finish.certified and "withdraw --skipped" in finisher.finish.statement


def test_an_addition_is_finished_too_and_the_earlier_items_can_be_exported_meanwhile(done):
    done.project.add(LATER.drop(columns="label"))
    assert not done.finish.certified
    meanwhile = done.project.export(finished=True)
    assert len(meanwhile) == len(POOL) and f"{len(LATER)} rows with no label" in " ".join(
        meanwhile.attrs["notes"]
    )
    done.round()
    assert len(done.until().project.export(finished=True)) == len(EVERY)
    assert done.mistakes() <= done.finish.most_errors <= 0.1 * len(EVERY)
    assert risks(done) == pytest.approx([0.04, 0.005])


def test_the_audited_rows_of_a_file_join_the_pool_when_the_file_is_added(done):
    later = LATER.drop(columns="label")
    done.project.shares(later, audit=True, to="audit.csv")
    audited = done.answer(pd.read_csv("audit.csv", dtype=str)).new
    before = done.finish
    assert before.certified and before.items == len(POOL) and 0 < audited < len(later)
    done.project.add(later)
    assert (done.finish.items, done.finish.by_people) == (len(EVERY), before.by_people + audited)
    assert done.project.shares().attrs["rows"] == len(EVERY)
    assert done.project.shares().attrs["audit_items"] is None
    assert done.project.shares(later).attrs["drawn"] == audited == done.project.status().other_labels


def test_the_advised_batch_holds_the_whole_audit(ready):
    sent = ready.project.acquire(ready.finish.next_batch, to="frame")
    assert sent.count == len(ready.stored("draws").dropna())


def test_a_small_addition_goes_to_people_and_uses_up_no_risk(done):
    done.project.add(LATER[:5].drop(columns="label"))
    assert done.finish.labels_left == 5
    assert done.round().count == 5 and done.finish.certified and len(risks(done)) == 1


def test_a_new_class_ends_the_promise_but_a_merge_does_not(done):
    names, before = done.project.status().classes, done.finish.most_errors
    done.project.merge_classes(*names[:2], into="both")
    assert done.finish.certified and "both" in set(done.project.export(finished=True)["label"])
    assert done.finish.most_errors <= before
    done.project.add_classes("another")
    assert not done.finish.certified and done.finish.promised is None


def test_an_excluded_annotators_draft_is_not_used(done):
    labelled = done.project.export().head(3)
    done.project.add(labelled[["id", "label"]].assign(annotator="someone"))
    assert done.finish.certified
    configure(done.project, "annotation", excluded=["someone"])
    assert not done.finish.certified


def test_an_audit_that_later_answers_refute_is_dropped(done, monkeypatch):
    of = Audited.of
    monkeypatch.setattr(Audited, "of", lambda *given: replace(of(*given), found=500))
    assert not done.finish.certified


def test_the_finished_set_comes_back_without_making_the_models_labels_peoples(done):
    labels = done.finish.by_people
    done.project.export("all.csv", finished=True)
    done.project.add("all.csv")
    assert done.finish.by_people == labels and done.finish.certified


def test_a_target_for_a_project_with_a_test_set_leaves_its_score_fair():
    finisher = Finisher.start("project", POOL, target_accuracy=None)
    finisher.round(200)
    tests = finisher.project.status().test_labels
    finisher.set(target_accuracy=0.9)
    status = finisher.until().project.status()
    assert status.test_labels == tests and status.other_labels and status.metrics
    assert finisher.mistakes() <= status.finish.most_errors


@pytest.mark.parametrize("name", TASK_NAMES)
def test_every_task_finishes(name, monkeypatch, uncalibrated):
    offer_more_tasks(monkeypatch)
    campaign = Campaign(name, target_accuracy=0.7, test_size=None)
    while not (finish := campaign.project.status().finish).certified:
        campaign.round(300)
        campaign.project.retrain()
    rows = campaign.project.export(finished=True).set_index("id")
    wrong = sum(rows.loc[id, campaign.column] != right for id, right in campaign.shaped.items())
    assert finish.by_model and wrong <= finish.most_errors <= 90
    assert "Certified" in Path(campaign.project.report().html).read_text()


def test_simulate_measures_the_cost_beside_random_picks_and_resumes(cli):
    POOL[:500].to_csv("pool.csv", index=False)
    command = ["simulate", "pool.csv", "--target-accuracy", 0.9, "--seeds", 1, "--encoder", "ngram"]
    result = cli(*command, "--json").json
    picks, random = result["costs"]
    assert (random["name"], result["target"], random["saving"]) == ("random", 0.9, None)
    assert picks["saving"]["value"] == pytest.approx(random["share"]["value"] - picks["share"]["value"])
    run = Finisher(Path("simulation", result["example"]), POOL)
    assert picks["runs"][0]["labels"] == run.finish.by_people
    assert picks["accuracy"]["value"] == pytest.approx(1 - run.mistakes() / 500)
    assert f"people labelled {picks['share']['value']:.0%} of the 500" in " ".join(
        cli(*command).stdout.split()
    )
    assert "labels to audit the model" in Path("simulation/report.html").read_text()
    assert "--test FILE" in cli("simulate", "pool.csv", code=2).output
