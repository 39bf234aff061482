"""`route` promises only what a random draw supports, and audits where it has none. On synthetic data."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.helpers import fill_in
from tests.support.tidy_messages import patient_messages

TRUTH = patient_messages(2000, seed=2).sample(frac=1, random_state=0, ignore_index=True)
LABELS = TRUTH.set_index("id")["label"]
UNSEEN = "prescription refill"
KNOWN, STRANGE = TRUTH[TRUTH["label"] != UNSEEN], TRUTH[TRUTH["label"] == UNSEEN]
SKIPPING = LABELS.mask(LABELS == UNSEEN, "(skip)")
# One draw may break a bound at 95% by chance. evaluation/test_routing_guarantee.py counts how often.
SURE = 0.999


def saved(rows, path, labeled=False):
    rows.assign(label=rows["label"].where(labeled & rows["label"].notna())).to_csv(path, index=False)
    return path


def started(folder, rows, labeled=False, classes=TRUTH, **options):
    project = Project(folder)
    items = saved(rows, f"{folder}.csv", labeled)
    project.init(items, encoder="ngram", labels=sorted(set(classes["label"])), **options)
    return project


def train(project):
    """`retrain` without the curve's many fits."""
    retrain(Workspace(Folder(project.folder)), arms=False)


def answer(project, path, answers=LABELS):
    batch = fill_in(path, answers)
    project.pull(path)
    return batch


def campaign(project, k, answers=LABELS):
    project.acquire(k, to=(path := f"{project.folder}-batch.csv"), control=1)
    answer(project, path, answers)
    train(project)
    return project


def mistakes(rows):
    auto = rows[rows["route"] == "auto"]
    return int((auto["prediction"] != auto["id"].map(LABELS)).sum())


def assert_offers_an_audit(rows):
    assert rows.attrs["certified"] is False and set(rows["route"]) == {"human"}
    assert rows.attrs["audit_items"] and "`--audit`" in rows.attrs["statement"]


def assert_is_assumed(rows):
    said = rows.attrs
    assert said["assumed"] and said["certified"] is False and said["basis"] == "word" and said["auto"]
    assert said["statement"].startswith("Assumed, on your word") and "certif" not in said["statement"]


def notes(rows):
    return " ".join(rows.attrs["notes"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """An ordinary campaign, and a project with a test file. Neither has seen one of the classes."""
    root = tmp_path_factory.mktemp("audit")
    campaign(started(root / "ordinary", KNOWN[:1000], test_size=200), 500)
    pool = KNOWN[:700]
    test = saved(KNOWN[700:1000], root / "test.csv", labeled=True)
    train(started(root / "own", pool, pool.index.isin(pool.index[:300]), test=test))
    return root


@pytest.fixture
def ordinary(built, tmp_path):
    return Project(shutil.copytree(built / "ordinary", tmp_path / "ordinary"))


@pytest.fixture
def own(built, tmp_path):
    return Project(shutil.copytree(built / "own", tmp_path / "own"))


@pytest.mark.parametrize("through", ["init", "add"])
def test_labels_picked_by_hand_certify_nothing(through):
    pool = TRUTH[:1200]
    picked = pool["text"].str.contains("book|cancel|move my|refill|running out|results back")
    project = started("picked", pool, picked if through == "init" else False)
    if through == "add":
        project.add(saved(pool[picked], "labels.csv", labeled=True))
    train(project)
    assert project.status().test_labels > 59  # enough to certify 95%, and the model gets them right
    assert_offers_an_audit(project.route(target_accuracy=0.95))
    shared = project.route(human_share=0)
    assert mistakes(shared) > 0.2 * len(pool) and "picked by hand" in shared.attrs["statement"]
    assert shared.attrs["most_errors"] is None and shared.attrs["basis"] is None

    project.route(target_accuracy=0.95, audit=True, to="audit.csv")
    answer(project, "audit.csv")
    audited = project.route(target_accuracy=0.95, confidence=SURE)
    assert audited.attrs["certified"] and audited.attrs["basis"] == "audit"
    assert 20 < mistakes(audited) <= audited.attrs["most_errors"] <= 0.05 * len(pool)


def test_skipped_test_items_count_against_the_promise():
    project = campaign(started("skips", TRUTH[:1200], classes=KNOWN, test_size=200), 500, SKIPPING)
    everything = project.route(human_share=0)
    assert 0.1 * 700 < mistakes(everything) <= everything.attrs["most_errors"]
    assert everything.attrs["test_items"] == 200 > project.status().test_labels
    assert f"Counted {200 - project.status().test_labels} unanswered, skipped" in notes(everything)
    assert mistakes(project.route(target_accuracy=0.95)) <= 0.05 * 1200


def test_a_pool_that_has_grown_unlike_its_test_file_certifies_nothing(own):
    assert_offers_an_audit(own.route(target_accuracy=0.9))
    assert_is_assumed(own.route(target_accuracy=0.9, trust=True))
    assert "Assumed, on your word" in notes(own.export(finished=True))
    own.add(saved(STRANGE[:60], "later.csv"))
    rows = own.route(target_accuracy=0.9, trust=True)
    assert_offers_an_audit(rows)
    assert "does not represent" in rows.attrs["statement"]


def test_a_file_with_an_unseen_class_is_certified_only_by_its_audit(ordinary, cli):
    assert_is_assumed(ordinary.route(saved(KNOWN[1000:], "alike.csv"), target_accuracy=0.9, trust=True))
    saved(pd.concat([KNOWN[1000:1450], STRANGE[:300]]), "new file.csv", labeled=True)
    assert_offers_an_audit(ordinary.route("new file.csv", target_accuracy=0.9, trust=True))

    def run(command):
        return cli(*shlex.split(command)[1:]).stdout.partition("Next:")[2].split("`")[1::2]

    before = ordinary.status()
    route = f"alloop -C {ordinary.folder} route 'new file.csv' --target-accuracy 0.7"
    pull, again = run(run(route)[0])
    batch = fill_in("audit.csv", SKIPPING)
    assert set(batch["suggestion"]) == set(batch["label"]) == {""}
    run(pull)
    assert again == route
    after = ordinary.status()
    assert (after.train_labels, after.test_labels) == (before.train_labels, before.test_labels)

    rows = ordinary.route("new file.csv", human_share=0.4)
    auto = rows[rows["route"] == "auto"]
    promised = float(rows.attrs["statement"].partition("at least ")[2].partition("%")[0]) / 100
    assert rows.attrs["basis"] == "audit" and rows.attrs["test_items"] == len(batch)
    assert 0.5 < promised <= 1 - mistakes(rows) / len(auto)
    assert not auto["id"].isin(batch.loc[batch["id"].isin(STRANGE["id"]), "id"]).any()

    # The audit is of those items: in any order, but not of some of them.
    pd.read_csv("new file.csv")[::-1].to_csv("turned.csv", index=False)
    assert ordinary.route("turned.csv", human_share=0.4).attrs["basis"] == "audit"
    assert_offers_an_audit(ordinary.route(saved(STRANGE[:300], "part.csv"), target_accuracy=0.9))


def test_no_second_audit_is_offered_for_items_that_people_skip(ordinary):
    ordinary.route(saved(STRANGE[:100], "new.csv"), target_accuracy=0.8, audit=True, to="audit.csv")
    answer(ordinary, "audit.csv", SKIPPING)
    routed = ordinary.route("new.csv", target_accuracy=0.8).attrs
    assert routed["certified"] is False and routed["audit_items"] is None


def test_a_files_audit_keeps_its_columns_and_takes_no_id_from_the_pool(ordinary):
    rows = KNOWN[1000:1040].assign(source="phone")
    rows.loc[rows.index[:5], "id"] = list(KNOWN["id"][:5])
    rows = pd.concat([rows, KNOWN[5:8], rows[-2:].assign(id=["copy-1", "copy-2"])])
    ordinary.route(saved(rows, "new.csv"), target_accuracy=0.9, audit=True, to="audit.csv")
    batch = pd.read_csv("audit.csv")
    answer(
        ordinary,
        "audit.csv",
        dict(zip(batch["id"], batch["text"].map(TRUTH.set_index("text")["label"]), strict=True)),
    )
    audited = ordinary.export().query("split == 'audit' and source == 'phone'")
    assert set(audited["text"]) == set(KNOWN["text"][1000:1040]) and len(audited) == 40
    assert pd.read_parquet(ordinary.folder / "pool.parquet")["id"].is_unique
    assert ordinary.route("new.csv", human_share=0).attrs["test_items"] == 43
    with pytest.raises(AlloopError, match="nothing left to draw"):
        ordinary.route("new.csv", target_accuracy=0.9, audit=True, to="more.csv")


def test_an_audit_is_never_trained_on_and_a_second_adds_to_it(own):
    own.route(target_accuracy=0.8, audit=True, to="audit.csv")
    with pytest.raises(AlloopError, match="still open"):
        own.route(target_accuracy=0.8, audit=True, to="other.csv")
    assert own.route(target_accuracy=0.8).attrs["basis"] is None  # nobody has begun it
    first = answer(own, "audit.csv")
    campaign(own, 20)
    assert own.status().model_labels == 320
    assert set(own.export().query("split == 'audit'")["id"]) == set(first["id"])
    rows = own.route(target_accuracy=0.8)
    assert (rows.attrs["basis"], rows.attrs["test_items"]) == ("audit", 125) and rows.attrs["auto"] > 0
    assert mistakes(rows) <= rows.attrs["most_errors"]

    own.route(target_accuracy=0.8, audit=True, to="more.csv")
    second = answer(own, "more.csv")
    # The second is larger, since its try gets less of the risk.
    assert len(second) > len(first) and not set(second["id"]) & set(first["id"])
    assert own.route(target_accuracy=0.8).attrs["test_items"] == 125 + 176


def test_no_item_leaves_an_audit_by_withdrawal_or_removal(own):
    own.route(target_accuracy=0.8, audit=True, to="audit.csv")
    ids = list(pd.read_csv("audit.csv")["id"])
    answer(own, "audit.csv", LABELS[ids[:60]])
    own.withdraw()
    own.remove(*ids[:3])
    rows = own.route(human_share=0)
    assert rows.attrs["test_items"] == 125 and rows.attrs["most_errors"] > 68 / 125 * 275
    assert "Counted 65 unanswered" in notes(rows) and "Counted 3 removed" in notes(rows)

    own.route(target_accuracy=0.8, audit=True, to="rest.csv")
    assert set(answer(own, "rest.csv")["id"]) == set(ids[60:])
    assert own.route(human_share=0).attrs["most_errors"] < 50
    own.add(saved(STRANGE[:50], "later.csv"))
    rows = own.route(target_accuracy=0.8)
    assert rows.attrs["certified"] and set(rows.loc[rows["id"].isin(STRANGE["id"]), "route"]) == {"human"}


def test_a_withdrawn_audit_goes_back_to_the_pool_and_stores_nothing_for_export(own):
    own.route(target_accuracy=0.9, audit=True, to="audit.csv")
    assert json.loads((own.folder / "project.json").read_text())["routing"] is None
    own.withdraw()
    own.route(saved(KNOWN[1000:1010], "new.csv"), target_accuracy=0.9, audit=True, to="other.csv")
    own.withdraw()
    assert own.acquire(1000, control=1, dry_run=True).count == 410


def test_a_small_addition_counts_against_the_promise_until_its_test_items_are_answered(ordinary):
    before = ordinary.route(target_accuracy=0.95).attrs
    assert before["certified"] and before["basis"] == "draw" and before["test_items"] == 200
    ordinary.add(saved(STRANGE[:190], "later.csv"))
    rows = ordinary.route(human_share=0)
    gaps = rows.attrs["test_items"] - 200
    assert gaps > 20 and 100 < mistakes(rows) <= rows.attrs["most_errors"]
    assert ordinary.acquire(200, control=1, dry_run=True).picked_by["test"] == gaps


def test_removing_test_items_does_not_improve_the_promise(ordinary):
    before = ordinary.route(human_share=0).attrs
    batch = pd.read_parquet(ordinary.folder / "rounds/0001/batch.parquet")
    ordinary.remove(*batch.query("arm == 'test' and rank <= 10")["id"])
    after = ordinary.route(human_share=0)
    assert after.attrs["test_items"] == 200 and after.attrs["most_errors"] > before["most_errors"]
    assert "Counted 10 removed test items" in notes(after)


def test_an_audit_needs_somewhere_to_go_that_is_not_its_file(own, cli):
    saved(KNOWN[1000:1010], "new.csv")
    words = ["route", "new.csv", "--target-accuracy", 0.9, "--audit", "-C", own.folder]
    assert "--to FILE" in cli(*words, code=2).stderr
    assert "items are read from" in cli(*words, "--to", "new.csv", code=2).stderr


def test_no_file_gets_a_promise_without_its_audit(ordinary):
    # A tenth of it is new, which a comparison with the test set mostly misses.
    saved(pd.concat([KNOWN[1000:1450], STRANGE[:50]]), "new.csv")
    rows = ordinary.route("new.csv", target_accuracy=0.95)
    assert_offers_an_audit(rows)
    assert "`--trust`" in rows.attrs["statement"] and not rows.attrs["assumed"]
    shared = ordinary.route("new.csv", human_share=0.2).attrs
    assert shared["auto"] and shared["basis"] is None and "at least" not in shared["statement"]


def test_a_file_can_be_audited_in_a_project_with_no_test_set():
    pool = KNOWN[:300]
    train(project := started("untested", pool, True, test_size=0))
    assert_offers_an_audit(project.route(saved(KNOWN[1000:1300], "new.csv"), target_accuracy=0.8))
    project.route("new.csv", target_accuracy=0.8, audit=True, to="audit.csv")
    answer(project, "audit.csv")
    assert project.route("new.csv", target_accuracy=0.8).attrs["certified"]


def test_what_an_audit_finds_is_shown_everywhere(ordinary, cli):
    saved(pd.concat([KNOWN[1000:1200], STRANGE[:60]]), "new.csv")
    ordinary.route("new.csv", target_accuracy=0.95, audit=True, to="audit.csv")
    assert ordinary.status().audits == []
    answers = LABELS.mask(LABELS == UNSEEN, "(no class)")
    asked = fill_in("audit.csv", answers)["id"]
    pulled = " ".join(cli("pull", "--from", "audit.csv", "-C", ordinary.folder).stdout.split())

    def wrong():
        return int((ordinary.predict("new.csv").set_index("id")["prediction"][asked] != answers[asked]).sum())

    [finding] = ordinary.status().audits
    assert (finding.of, finding.answered, finding.wrong) == ("file", len(asked), wrong())
    assert finding.low < 1 - finding.wrong / len(asked) < finding.high < 0.9
    words = f"the model got {finding.wrong} of {len(asked)} items wrong"
    assert ordinary.status().other_labels == (answers[asked] != "(no class)").sum()
    assert words in pulled and "run `route` or `shares` again" in pulled
    for command in (["status"], ["route", "new.csv", "--target-accuracy", 0.95]):
        assert words in " ".join(cli(*command, "-C", ordinary.folder).stdout.split())
    page = Path(ordinary.report().html).read_text()
    assert words in page and "The audit of round 2 found" in page.partition("needs your attention")[2]

    # A later model is judged on the same answers.
    ordinary.merge_classes(*ordinary.status().classes[:2], into="joined")
    assert ordinary.status().audits[0].wrong <= finding.wrong
    campaign(ordinary, 30)
    assert (
        ordinary.status().audits[0].wrong
        == ordinary.route("new.csv", human_share=0).attrs["audits"][0]["wrong"]
    )


def test_every_removed_test_item_counts_even_the_last_of_a_round():
    project = campaign(started("small", KNOWN[:400], test_size=41), 100)
    project.acquire(10, to="last.csv", control=1)
    answer(project, "last.csv")
    [last] = project.export().query("split == 'test' and round == 2")["id"]
    project.remove(last)
    after = project.route(human_share=0)
    assert after.attrs["test_items"] == 41 and "Counted 1 removed test item " in notes(after)
