"""Label Studio's bulk actions, which any login can press, lose no label and invent none."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from alloop import Project, UsageError
from alloop.loop.watching import watch
from alloop.studio.client import Client
from tests.support.bulk_actions import press, suggested, texts
from tests.support.helpers import choice, labels, said

ACCEPT = "`alloop pull --accept-deletions`"


@pytest.fixture
def answered(studio, make_project, monkeypatch):
    """A project whose first batch is answered and pulled, and its tasks. Later pulls list only changes."""
    monkeypatch.setattr("alloop.studio.client.LONGEST_WRITE", timedelta(seconds=-1))

    def make(k, size=30, test_size=0):
        project = make_project(texts(size), labels=["a", "b"], test_size=test_size)
        project.acquire(k)
        tasks = studio.tasks(project)
        for number, task in enumerate(tasks):
            studio.annotate(task, choice("ab"[number % 2]), lead_time=2)
        assert project.pull().new == k
        return project, tasks

    return make


def test_deleting_all_annotations_keeps_the_labels_until_that_is_accepted(studio, answered, cli, stored):
    project, tasks = answered(12, size=60, test_size=10)
    before, tests = labels(project), project.status().test_labels
    press(studio, project, "delete_tasks_annotations")

    pulled = project.pull()
    assert (pulled.new, pulled.removed, pulled.out) == (0, 0, 0)
    assert labels(project) == before and project.status().test_labels == tests > 0
    held = stored(project)
    assert "Kept 12 labels" in said(project.pull()) and stored(project) == held
    for result in (pulled, project.status(), project.retrain(), project.retrain(pull=False)):
        assert "Kept 12 labels" in said(result) and ACCEPT in said(result)

    studio.annotate(tasks[0], choice("b"), lead_time=2)  # the task was back in the queue
    pulled = project.pull()
    assert pulled.changed == 1 and "Kept 11 labels" in said(pulled)

    accepted = cli("pull", "--accept-deletions", "--json", "-C", project.folder).json
    assert (accepted["removed"], accepted["out"]) == (11, 11)
    assert labels(project) == {tasks[0]["data"]["text"]: "b"}
    assert project.pull().notes == project.status().notes == []
    assert len(studio.tasks(project)) == 12


def test_keeping_the_labels_takes_their_tasks_out_of_the_queue(studio, answered, cli):
    project, _ = answered(3)
    before = labels(project)
    project.acquire(2)
    press(studio, project, "delete_tasks_annotations")
    assert "Kept 3 labels" in said(project.pull())
    with pytest.raises(UsageError, match="Choose one"):
        project.pull(accept_deletions=True, keep_deleted=True)

    cli("pull", "--keep-deleted", "-C", project.folder)
    assert [task["data"]["round"] for task in studio.tasks(project)] == [2, 2]
    assert project.pull().notes == project.status().notes == []
    assert project.pull(accept_deletions=True).removed == 0
    assert labels(project) == before


def test_accepting_deletions_leaves_no_item_waiting_for_a_deleted_task(studio, answered):
    project, _ = answered(3)
    press(studio, project, "delete_tasks_annotations")
    project.pull()
    press(studio, project, "delete_tasks")
    assert project.pull(accept_deletions=True).removed == 3
    assert project.pull().out == 0 and project.status().unlabeled == 30


def test_watch_holds_deletions_that_it_sees_a_few_at_a_time(studio, answered, monkeypatch):
    project, tasks = answered(8)
    before, lines, sizes = labels(project), [], []
    project.acquire(5)
    steps = iter([tasks[:2], tasks[2:4], tasks[4:5]])

    def sleep(seconds):
        sizes.append(len(labels(project)))
        if not (some := next(steps, None)):
            raise KeyboardInterrupt
        press(studio, project, "delete_tasks_annotations", some)

    monkeypatch.setattr(watch, "sleep", sleep)
    monkeypatch.setattr(watch, "PULL_SHARE", 1)
    with pytest.raises(KeyboardInterrupt):
        project.watch(5, ready=1, say=lines.append)
    assert sizes == [8, 6, 8, 8] and labels(project) == before
    assert "Dropped 2 labels" in lines[0]
    assert "Kept 5 labels" in lines[-1] and ACCEPT in lines[-1]


def test_many_deleted_tasks_keep_their_labels_and_return_the_open_items(studio, answered):
    project, _ = answered(3)
    before = labels(project)
    project.acquire(4)
    press(studio, project, "delete_tasks")
    pulled = project.pull()
    assert (pulled.skipped, pulled.out, project.status().unlabeled) == (0, 0, 27)
    assert "4 tasks deleted unanswered went back to the pool" in said(pulled)
    assert labels(project) == before


def test_a_bulk_label_change_is_pulled_and_one_to_no_class_loses_nothing(studio, answered, monkeypatch):
    project, tasks = answered(8)

    def change(old, new):
        body = {"project": studio.project_id(project), "old_label": [old], "new_label": [new]}
        studio.call("POST", "labels/bulk", json=body)

    with monkeypatch.context() as patch:
        patch.delattr(Client, "_listed")  # with no change, no task is listed
        assert project.pull().changed == 0
    change("a", "b")
    studio.annotate(tasks[0], choice("a"), lead_time=2)  # a later `a` does not hide it
    assert project.pull().changed == 3
    before = labels(project)
    assert sorted(before.values()) == [*"abbbbbbb"]

    change("b", "c")
    pulled = project.pull()
    assert "'c' is not a class" in said(pulled) and ACCEPT in said(pulled)
    assert labels(project) == before
    project.rename_class("b", "c")
    assert project.pull().notes == []
    assert sorted(labels(project).values()) == [*"accccccc"]


@pytest.mark.parametrize(("task", "value"), [("classification", "1"), ("ner", "0:3:1")])
def test_annotations_made_from_predictions_are_nobodys_labels(studio, task, value, make_project, monkeypatch):
    project, tasks = suggested(studio, make_project, monkeypatch, task, value)
    result = choice("b") if task == "classification" else tasks[0]["predictions"][0]["result"]
    studio.annotate(tasks[0], result)  # as a script does
    press(studio, project, "predictions_to_annotations")
    press(studio, project, "delete_tasks_predictions", tasks[3:])  # which cuts the copy's link

    export = studio.call("GET", f"projects/{studio.project_id(project)}/export?exportType=JSON")
    Path("export.json").write_text(json.dumps(export))
    for name, files, number in [
        ("exported", ["export.json"], None),
        ("adopted", [], studio.project_id(project)),
    ]:
        started = Project(name).init(*files, from_studio=number, task=task, encoder="ngram", test_size=0)
        assert "Left out 4 annotations" in said(started)
        assert Project(name).export()["text"].tolist() == [tasks[0]["data"]["text"]]

    pulled = project.pull()
    assert (pulled.new, pulled.skipped, pulled.out, project.status().unlabeled) == (1, 0, 0, 5)
    assert "Left out 4 annotations" in said(pulled) and "returned 3 items to the pool" in said(pulled)
    assert [each.labels for each in project.status().annotators] == [1]
    assert project.pull().notes == []
    project.add("export.json")
    assert project.status().train_labels == 1

    [copy] = studio.tasks(project)[1]["annotations"]
    studio.call("PATCH", f"annotations/{copy['id']}/", json={"result": result})
    assert project.pull().new == 1
    assert project.acquire(4).count == 4
