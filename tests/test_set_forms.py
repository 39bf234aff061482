"""The forms for several labels and for entities, in a real browser."""

import pandas as pd
import pytest
from browsing import SUBMIT, drag, refused, settle, stream, submit
from helpers import configure
from playwright.sync_api import expect

from alloop.annotation.label_studio import LabelStudioChannel

AMBER = "rgb(217, 138, 31)"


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


def test_entities_are_drawn_relabelled_and_deleted(studio, page, make_project, send):
    start = "👨‍👩‍👧 <b>Hi</b>\0 𝒜\r\n\r\nZoë 🙂  van\r\nDam flew from Lima to Oslo on Monday"
    rows = pd.DataFrame({"text": [f"{start}, trip {n}." for n in range(4)]})
    project = make_project(rows, task="ner", labels=["PERSON", "PLACE", 'DAY "$5"'], test_size=0)
    configure(project, "annotation", descriptions={"PLACE": "A town or a <i>country</i>"})

    def at(words, class_id):
        return f"{start.index(words)}:{start.index(words) + len(words)}:{class_id}"

    suggested = " ".join([at("flew", 2), at("Lima", 1), at("Oslo", 2)])
    tasks, keys = send(project, suggested, suggested, "", None), page.keyboard
    spans = page.locator(".lsf-htx-richtext .htx-highlight")
    page.goto(stream(studio, project))

    arrive(page, tasks[0])
    expect(page.get_by_text("The model suggests 3 entities")).to_be_in_viewport()
    expect(page.get_by_text("A town or a <i>country</i>")).to_be_visible()
    expect(spans.first).to_have_css("border-bottom-color", AMBER)
    keys.press("1")
    drag(page, "Zoë", "Dam")
    keys.press("3")
    drag(page, "Monday", "Monday")
    expect(spans.last).not_to_have_css("border-bottom-color", AMBER)
    spans.get_by_text("flew").click()
    keys.press("Backspace")
    spans.get_by_text("Lima").click()
    keys.press("2")
    submit(page)

    arrive(page, tasks[1])
    keys.press("Shift+0")
    expect(spans.first).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    submit(page)

    arrive(page, tasks[2])
    expect(page.get_by_text("The model suggests none")).to_be_visible()
    expect(page.locator(SUBMIT)).to_be_disabled()
    keys.press("Shift+0")
    submit(page)

    arrive(page, tasks[3])
    assert project.pull().new == 3
    found = project.export().set_index("text")["entities"]
    drawn, *others = (found[task["data"]["text"].replace("\ufffd", "\0")] for task in tasks[:3])
    expected = [
        ("Zoë 🙂  van\r\nDam", "PERSON"),
        ("Lima", "PLACE"),
        ("Oslo", "PLACE"),
        ("Monday", 'DAY "$5"'),
    ]
    assert [(start[each["start"] : each["end"]], each["label"]) for each in drawn] == expected
    assert others == [[], []]

    project.merge_classes("PERSON", into="PLACE")
    page.goto(f"/projects/{studio.project_id(project)}/data?task={tasks[0]['id']}")
    expect(page.get_by_text("PLACE (was PERSON)").first).to_be_attached()
    expect(spans.get_by_text("Zoë")).to_be_visible()
    expect(page.locator(".lsf-label:visible")).to_have_count(2)
