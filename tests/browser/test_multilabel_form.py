"""The form for several labels, in a real browser."""

from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from alloop import Project
from alloop.tasks.form import choices_result
from tests.support.browsing import arrive, refused, reopen, search, stream, submit, update


def answers(project, tasks, column):
    by_text = project.export().set_index("text")[column]
    return [by_text[task["data"]["text"]] for task in tasks]


def ticked(page, *names):
    expect(page.locator(".classes label:has(:checked) :is(.name, .former)")).to_have_text(list(names))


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
    search(page, "exchange")  # with two matches
    ticked(page)
    search(page, "exchange rate")
    search(page, "t topic")
    submit(page)

    arrive(page, tasks[1])
    keys.press("Shift+1")
    keys.press("Shift+0")
    expect(page.locator(".classes")).to_be_hidden()
    submit(page)

    arrive(page, tasks[2])
    search(page, "topic", then=None)
    page.locator(".classes .name", has_text="topic a").click()  # which leaves the text in the box
    search(page, "billing")
    search(page, "mortgage")
    search(page, "wrong", then="Control+Enter")  # in the box it ticks the one match, and submits nothing
    ticked(page, "topic a", "billing", "wrong_exchange_rate")
    submit(page)

    arrive(page, tasks[3])
    assert project.pull().new == 3
    expected = [["delivery", "exchange_rate", "topic t"], [], ["billing", "wrong_exchange_rate", "topic a"]]
    assert answers(project, tasks[:3], "labels") == expected

    project.merge_classes("topic a", into="delivery")
    page.goto(f"/projects/{studio.project_id(project)}/data?task={tasks[2]['id']}")
    expect(page.locator("label:has(:checked) .former")).to_have_text(["delivery (was topic a)"])


def test_a_suggested_label_is_ticked_once_and_one_untick_takes_it_out(studio, page, make_project, send):
    rows = pd.DataFrame({"text": ["first text", "other text", "third text", "final text"]})
    project = make_project(rows, task="multilabel", labels=["a", "b", "c"], test_size=0)
    tasks, keys = send(project, "2", "2", "2", "2"), page.keyboard
    answered, _, drafted, older = tasks
    ticks = page.locator("label:has(:checked) .name")
    suggested, listed = page.locator("label:has(.suggested)"), page.locator(".classes label", has_text="b")
    page.goto(stream(studio, project))
    arrive(page, answered)
    keys.press("Shift+1")
    keys.press("3")
    submit(page)
    arrive(page, tasks[1])
    for key in ("Shift+1", "1", "Shift+1"):
        keys.press(key)
    expect(ticks).to_have_text(["a"])
    keys.press("Shift+1")
    submit(page)
    arrive(page, drafted)
    # The editor saves no draft of keys that are pressed at once, so the last answer stands in for one.
    [last] = studio.tasks(project)[1]["annotations"]
    studio.call("POST", f"tasks/{drafted['id']}/drafts", json={"result": last["result"]})

    reopen(page, studio, project, drafted)
    expect(ticks).to_have_text(["a", "b"])
    keys.press("Shift+1")
    expect(ticks).to_have_text(["a"])
    submit(page)

    reopen(page, studio, project, answered)
    expect(ticks).to_have_text(["c", "b"])
    expect(listed.locator(".ant-checkbox-inner")).to_be_hidden()
    suggested.click()
    expect(ticks).to_have_text(["c"])
    listed.click()
    expect(suggested.locator(".ant-checkbox-inner")).to_be_hidden()
    listed.click()
    update(page)

    # As an earlier form stored a task, and an answer that took its suggestion.
    data = {name: value for name, value in older["data"].items() if name != "suggested_labels"}
    data["suggested"] = [{"alias": "b", "hotkey": "shift+1", "html": '<span class="name">b</span>'}]
    studio.call("PATCH", f"tasks/{older['id']}/", json={"data": data})
    studio.annotate(older, choices_result("labels", ["a", "b"]))
    reopen(page, studio, project, older)
    expect(ticks).to_have_text(["a", "b"])
    keys.press("2")
    expect(ticks).to_have_text(["a"])
    update(page)

    project.pull()
    meant = [["c"], ["a", "b"], ["a"], ["a"]]
    assert answers(project, tasks, "labels") == meant
    for kind in ("JSON", "CSV"):
        export = studio.api.get(f"/api/projects/{studio.project_id(project)}/export?exportType={kind}")
        (path := Path(f"export.{kind.lower()}")).write_bytes(export.content)
        (again := Project(kind)).init(path, task="multilabel", encoder="ngram", test_size=0)
        assert answers(again, tasks, "labels") == meant
        assert again.status().classes == ["a", "b", "c"]
