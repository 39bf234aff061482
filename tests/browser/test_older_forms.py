"""An answer on a page that was not reloaded says nothing about a new class."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browsing import drag, stream, submit
from tests.support.older_forms import four_items, not_asked


@pytest.mark.parametrize("task", ["multilabel", "ner"])
def test_a_page_that_was_not_reloaded(studio, page, task, make_project):
    project = four_items(make_project, task)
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
