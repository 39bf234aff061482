"""An answer says nothing about a class that its annotator was not offered."""

import json
from pathlib import Path

import pandas as pd
import pytest
from browsing import drag, stream, submit
from playwright.sync_api import expect

from alloop import Project


def not_asked(project):
    rows = project.export()
    silent = rows["not_asked"] if "not_asked" in rows else [[]] * len(rows)
    return dict(zip(rows["text"], map(list, silent), strict=True))


@pytest.fixture
def sets(make_project):
    def make(task="multilabel"):
        rows = pd.DataFrame({"id": [*"wxyz"], "text": [f"Ana wrote message {n}" for n in range(4)]})
        return make_project(rows, task=task, labels=["a", "b"], test_size=0)

    return make


@pytest.mark.parametrize("task", ["multilabel", "ner"])
def test_a_page_that_was_not_reloaded(studio, page, sets, task):
    project = sets(task)
    project.acquire(4)
    tasks = studio.tasks(project)
    first, second = (each["data"]["text"] for each in tasks[:2])

    def answer(text):
        expect(page.locator(".lsf-htx-richtext")).to_contain_text(text)
        page.keyboard.press("1")
        if task == "ner":
            drag(page, "Ana", "Ana")
        submit(page)

    page.goto(stream(studio, project))
    expect(page.locator(".lsf-htx-richtext")).to_contain_text(first)
    project.add_classes("c")
    answer(first)
    page.goto(stream(studio, project))
    answer(second)
    if task == "ner":  # which takes the other way in
        export = studio.call("GET", f"projects/{studio.project_id(project)}/export?exportType=JSON")
        Path("export.json").write_text(json.dumps(export))
        assert "alloop_form" not in " ".join(project.add("export.json").notes)
        assert not_asked(project) == {first: ["c"], second: []}
    project.pull()
    assert not_asked(project) == {first: ["c"], second: []}
    if task == "ner":
        return

    # An edit is an answer on the form that the page shows then.
    page.goto(f"/projects/{studio.project_id(project)}/data?task={tasks[0]['id']}")
    expect(page.locator(".classes :checked")).to_have_count(1)
    project.add_classes("d")
    page.keyboard.press("2")
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "PATCH"):
        page.click("[data-testid=bottombar-update-button]")
    assert project.pull().changed == 1
    assert not_asked(project) == {first: ["d"], second: ["d"]}


def test_a_form_with_no_stamp_is_older_than_any_new_class_and_a_script_has_no_form(studio, sets):
    project = sets()
    project.acquire(2)
    project.add_classes("c")
    on_page, scripted = studio.tasks(project)
    part = {"from_name": "labels", "to_name": "text", "type": "choices", "value": {"choices": ["a"]}}
    studio.annotate(on_page, [part | {"origin": "manual"}], lead_time=2)
    studio.annotate(scripted, [part])
    project.pull()
    assert not_asked(project) == {on_page["data"]["text"]: ["c"], scripted["data"]["text"]: []}


def test_in_an_older_sheet_each_person_knows_a_class_from_their_first_use_of_it(sets):
    project = sets()
    project.acquire(4, to="batch.csv")
    project.add_classes("c")
    sheet = pd.read_csv("batch.csv")
    sheet.assign(labels=["a", "c", "a", "a"], annotator=["kim", "kim", "kim", "lee"]).to_csv(
        "batch.csv", index=False
    )
    project.pull("batch.csv")
    assert [not_asked(project)[text] for text in sheet["text"]] == [["c"], [], [], ["c"]]


def test_review_offers_a_test_label_from_an_older_sheet_again():
    rows = pd.DataFrame({"text": [f"message number {n}" for n in range(60)]})
    (project := Project("project")).init(
        rows, task="multilabel", labels=["a", "b"], encoder="ngram", test_size=10
    )
    project.acquire(20, to="batch.csv")
    project.add_classes("c")
    pd.read_csv("batch.csv").assign(labels="a").to_csv("batch.csv", index=False)
    project.pull("batch.csv")
    assert len(project.review(test=True, to="again.csv").doubts) == project.status().test_labels > 0
