"""An answer that was given beside a suggestion is never evidence, by whichever way it comes."""

import shutil

import pandas as pd
import pytest

from alloop import Project
from alloop.loop.rounds.pull import record
from alloop.loop.store import Store
from alloop.store.folder import Folder
from alloop.store.log import Entry, Event
from alloop.store.names import Source
from tests.support.helpers import said, write_jsonl
from tests.support.sources import quickly_retrained, topics

ROWS = topics(130)
TRUTH = ROWS.set_index("id")["label"]


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """A project with a weak model, and its open batch, in which every suggestion is accepted."""
    project = Project(tmp_path_factory.mktemp("sent") / "project")
    project.init(ROWS.assign(label=ROWS["label"][:20]), encoder="ngram", labels=sorted({*TRUTH}), test_size=0)
    quickly_retrained(project)
    project.route(human_share=0.8, to=(path := project.folder.parent / "batch.csv"))
    batch = pd.read_csv(path, dtype=str).dropna(subset="suggestion")
    return project.folder, batch.assign(label=batch["suggestion"])


@pytest.fixture
def project(sent):
    return Project(shutil.copytree(sent[0], "project"))


def audit(project, file=None, to="audit.csv"):
    notes = " ".join(project.route(file, target_accuracy=0.5, audit=True, to=to).attrs["notes"])
    batch = pd.read_csv(to, dtype=str)
    return batch.assign(label=batch["id"].map(TRUTH)), notes


@pytest.fixture(scope="module")
def audited(sent, tmp_path_factory):
    """That project once its batch is withdrawn and the pool's audit is out, and the audit's true answers."""
    project = Project(shutil.copytree(sent[0], tmp_path_factory.mktemp("audited") / "project"))
    project.withdraw()
    return project.folder, audit(project, to=project.folder.parent / "audit.csv")[0]


def labels(project, ids):
    stored = pd.read_parquet(project.folder / "labeled.parquet")
    return stored[stored["id"].isin(ids)].set_index("id")["label"].to_dict()


def keys_of(project):
    return Store(Folder(project.folder)).snapshot.items.set_index("id")["key"]


def from_studio(project, rows):
    store, keys = Store(Folder(project.folder)), keys_of(project)
    ids = {name: class_id for class_id, name in store.state.classes.items()}
    entries = [
        Entry(
            keys[id_], id_, int(n), Event.LABEL, Source.LABEL_STUDIO, f"{n}/{id_}", ids[label], label, "ana"
        )
        for id_, n, label in rows[["id", "round", "label"]].to_numpy()
    ]
    record(store, entries)


def from_export(project, rows):
    keys = keys_of(project)

    def task(number, row):
        part = {"from_name": "label", "type": "choices", "value": {"choices": [row["label"]]}}
        data = {"text": row["text"], "key": keys[row["id"]], "round": int(row["round"])}
        return {"id": number, "data": data, "annotations": [{"id": number, "result": [part]}]}

    project.add(write_jsonl([task(n, row) for n, row in enumerate(rows.to_dict("records"), 1)]))


WAYS = {
    "pull": lambda project, rows: project.pull(rows),
    "pull without rounds": lambda project, rows: project.pull(rows.drop(columns="round")),
    "pull of bare labels": lambda project, rows: project.pull(rows[["id", "label"]]),
    "studio": from_studio,
    "export": from_export,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_late_answer_leaves_an_audit_item_waiting_for_its_blind_one(audited, sent, way):
    project, blind = Project(shutil.copytree(audited[0], "project")), audited[1]
    WAYS[way](project, sent[1])
    assert 10 < sent[1]["id"].isin(blind["id"]).sum() < len(sent[1])
    assert Store(Folder(project.folder)).snapshot.waiting["id"].sort_values().tolist() == sorted(blind["id"])
    WAYS[way](project, blind)
    assert labels(project, blind["id"]) == TRUTH[blind["id"]].to_dict()


def test_an_added_old_batch_is_kept_in_the_log_and_undoes_no_blind_answer(audited, sent):
    project, blind = Project(shutil.copytree(audited[0], "project")), audited[1]
    late = sent[1][sent[1]["id"].isin(blind["id"])]
    assert f"Set aside the answers for {len(late)} items" in said(project.add(late[["id", "label"]]))
    [finding] = project.pull(blind).audits
    late.to_csv("late.csv", index=False)
    assert "Set aside" in said(project.add("late.csv")) and "Set aside" not in said(project.add("late.csv"))
    project.add(late[["id", "label"]].assign(annotator="ana"))
    project.add(late[["id", "text", "label"]])
    assert project.status().audits == [finding] and finding.wrong > 10
    assert labels(project, blind["id"]) == TRUTH[blind["id"]].to_dict()
    log = pd.read_parquet(project.folder / "annotations.parquet")
    assert log["suggestion"].notna().sum() == len(late)


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_files_audit_asks_again_about_items_that_had_a_suggestion(project, sent, is_answered):
    file, late = ROWS[["id", "text"]], sent[1]
    if is_answered:
        project.pull(late)
    blind, notes = audit(project, file)
    again = late[late["id"].isin(blind["id"])]
    assert f"asks again about {len(again)} items" in notes
    if not is_answered:
        project.pull(late)
    assert not labels(project, blind["id"])

    project.pull(blind[~blind["id"].isin(again["id"][:5])])
    project.withdraw(2)
    assert labels(project, again["id"][:5]) == again[:5].set_index("id")["label"].to_dict()
    assert set(project.export().set_index("id")["split"][again["id"][:5]]) == {"train"}
    routed = project.route(file, human_share=0).attrs
    assert "Counted 5 audit items as wrong, since a label" in " ".join(routed["notes"])

    rest, _ = audit(project, file, "rest.csv")
    assert set(rest["id"]) == set(again["id"][:5])
    project.pull(rest)
    assert labels(project, blind["id"]) == TRUTH[blind["id"]].to_dict()
    assert project.route(file, human_share=0).attrs["test_items"] == routed["test_items"]


def test_a_later_split_makes_no_test_label_of_a_suggested_answer(project, sent):
    project.pull(sent[1])
    project.add(sent[1][["id", "text"]].assign(split="test"))
    status = project.status()
    assert (status.test_labels, status.other_labels) == (0, len(sent[1]))
