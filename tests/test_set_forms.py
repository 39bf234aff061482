"""The form for several labels, in a real browser."""

import pandas as pd
import pytest
from browsing import refused, settle, stream, submit
from helpers import configure
from playwright.sync_api import expect

from alloop.annotation.label_studio import LabelStudioChannel


@pytest.fixture
def send(studio, monkeypatch):
    """Sends one task for each suggested value, or None."""

    def run(project, *values):
        configure(project, "annotation", blind_share=0)
        with monkeypatch.context() as patch:
            patch.setattr(
                LabelStudioChannel, "_likeliest", lambda *_: [[v] if v is not None else [] for v in values]
            )
            project.acquire(len(values))
        studio.call("PATCH", f"projects/{studio.project_id(project)}/", json={"model_version": "alloop"})
        return studio.tasks(project)

    return run


def arrive(page, task):
    expect(page.locator(".lsf-htx-richtext")).to_contain_text(task["data"]["text"][-8:])


def answers(project, tasks, column):
    by_text = project.export().set_index("text")[column]
    return [by_text[task["data"]["text"]] for task in tasks]


def ticked(page, *names):
    expect(page.locator(".classes label:has(:checked) :is(.name, .former)")).to_have_text(list(names))


def search(page, typed):
    settle(page)
    page.keyboard.type(f"/{typed}")
    expect(page.get_by_placeholder("search the classes")).not_to_be_focused()


def test_several_labels_by_keyboard(studio, page, make_project, send):
    names = [
        "billing",
        "delivery",
        "exchange_rate",
        "wrong_exchange_rate",
        *(f"topic {c}" for c in "abcdefghijklmnopqrst"),
    ]
    rows = pd.DataFrame({"text": [f"message number {n}" for n in range(4)]})
    project = make_project(rows, task="multilabel", labels=names, test_size=0)
    tasks, keys = send(project, "1 2", "1", None, None), page.keyboard
    page.goto(stream(studio, project))

    arrive(page, tasks[0])
    expect(page.locator(".suggested .name")).to_have_text(["billing", "delivery"])
    ticked(page)
    refused(page)  # a suggestion is never an answer by itself
    keys.press("Shift+2")
    keys.type("exchange rate\n")  # outside the box
    search(page, "exchange\n")  # with two matches
    ticked(page)
    search(page, "exchange rate\ntopic t\n\n")
    submit(page)

    arrive(page, tasks[1])
    keys.press("Shift+1")
    keys.press("Shift+0")
    expect(page.locator(".classes")).to_be_hidden()
    submit(page)

    arrive(page, tasks[2])
    page.locator(".classes .name", has_text="topic a").click()
    page.locator(".classes .name", has_text="billing").click()
    settle(page)
    keys.type("/wrong")
    keys.press("Control+Enter")  # in the box it ticks the one match, and submits nothing
    ticked(page, "topic a", "billing", "wrong_exchange_rate")
    keys.press("Control+Enter")
    expect(page.get_by_placeholder("search the classes")).not_to_be_focused()
    submit(page)

    arrive(page, tasks[3])
    assert project.pull().new == 3
    expected = [["delivery", "exchange_rate", "topic t"], [], ["billing", "wrong_exchange_rate", "topic a"]]
    assert answers(project, tasks[:3], "labels") == expected

    project.merge_classes("topic a", into="delivery")
    page.goto(f"/projects/{studio.project_id(project)}/data?task={tasks[2]['id']}")
    expect(page.locator("label:has(:checked) .former")).to_have_text(["delivery (was topic a)"])


def test_a_few_labels_have_keys(studio, page, make_project, send):
    project = make_project(
        pd.DataFrame({"text": ["first text", "other text"]}),
        task="multilabel",
        labels=["a", "b", "c"],
        test_size=0,
    )
    tasks = send(project, "2", "2")
    page.goto(stream(studio, project))
    arrive(page, tasks[0])
    page.keyboard.press("Shift+1")
    page.keyboard.press("3")
    submit(page)
    arrive(page, tasks[1])
    for key in ("Shift+1", "1", "Shift+1"):
        page.keyboard.press(key)
    expect(page.locator("label:has(:checked) .name")).to_have_text(["a"])
    submit(page)
    project.pull()
    assert answers(project, tasks, "labels") == [["b", "c"], ["a"]]
