"""The forms for entities and for answers, in a real browser on a laptop's screen."""

from pathlib import Path

import pandas as pd
import pytest
from browsing import SUBMIT, as_released, drag, stream, submit
from helpers import configure
from playwright.sync_api import expect

from alloop import Project
from alloop.annotation.label_studio import LabelStudioChannel
from alloop.tasks.qa.form import SpanForm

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


def test_the_persons_answer_wins_over_the_suggestion(studio, page, make_project, monkeypatch):
    drawn = "sharp 🙂  pain\r\nin   both knees"
    context = f"  👨‍👩‍👧 <b>Nurse</b>:\0  hello 𝒜\r\n\r\nPatient:   a {drawn} today." + "\nHm." * 50
    context += "\r\nI live in Lima."
    questions = [f"Where do I live? <i>$context</i> ({number})" for number in range(9)]
    rows = pd.DataFrame({"question": questions, "context": context})
    project = make_project(rows, task="qa", encoder="auto", test_size=0)
    configure(project, "annotation", blind_share=0)
    pain = f"{context.index('pain')}:{context.index('pain') + 4}"
    with monkeypatch.context() as patch:
        as_released(patch, SpanForm, "released-span-form.xml")
        patch.setattr(LabelStudioChannel, "_likeliest", lambda *_: [[pain], ["none"], [pain], ["none"]])
        project.acquire(4)
    *done, span_offered, none_offered = studio.tasks(project)
    span, tick = (task["predictions"][0]["result"][0] for task in done)
    for task, (kept, own) in zip(done, [(span, tick), (tick, span)], strict=True):
        studio.annotate(task, [kept | {"origin": "prediction"}, own | {"origin": "manual"}])
    with monkeypatch.context() as patch:  # with today's form
        lima = f"{context.index('Lima')}:{context.index('Lima') + 4}"
        patch.setattr(LabelStudioChannel, "_likeliest", lambda *_: [[lima], [lima]])
        project.acquire(2)
    configure(project, "annotation", blind_share=1)
    project.acquire(2)
    kept, ticked_over, redrawn, both = studio.tasks(project)[4:]
    suggestion, box = (
        page.locator("[class*=htx-highlight-suggestion]"),
        page.locator('input[name="No answer"]'),
    )
    unseen = "rgba(0, 0, 0, 0)"
    page.goto(stream(studio, project))

    def read(task, suggested=None):
        page.get_by_role("heading", name=task["data"]["question"], exact=True).wait_for()
        expect(page.locator(".lsf-label_selected")).to_be_visible()
        expect(box).not_to_be_checked()
        if suggested:
            expect(page.get_by_text(f"The model suggests: {suggested}")).to_be_in_viewport(ratio=1)

    read(span_offered, "“pain”")
    expect(suggestion).to_have_css("border-bottom-style", "dashed")
    expect(suggestion).not_to_have_css("background-color", unseen)
    drag(page, "sharp", "knees")  # right over it
    expect(suggestion).to_have_css("background-color", unseen)
    submit(page)

    read(none_offered, "No answer")
    drag(page, "sharp", "knees")
    submit(page)

    read(kept, "“Lima”")
    expect(suggestion).not_to_be_in_viewport()
    submit(page)

    read(ticked_over, "“Lima”")
    page.keyboard.press("2")
    expect(suggestion).to_have_css("background-color", unseen)
    submit(page)

    read(redrawn)
    drag(page, "sharp", "knees")
    expect(page.get_by_text("To draw again, press 1")).to_be_visible()
    drag(page, "Patient", "Patient")
    assert page.evaluate("String(getSelection())") == ""  # nothing looks drawn that is not
    page.keyboard.press("1")
    drag(page, "both", "today")
    submit(page)

    read(both)
    drag(page, "today", "today")
    box.click()
    expect(page.locator(".htx-highlight")).to_have_css("background-color", unseen)
    submit(page)

    meant = ["No answer", "pain", drawn, drawn, "Lima", "No answer", "both knees today", "No answer"]
    asked = [task["data"]["question"] for task in studio.tasks(project)]
    assert project.pull().notes == []
    labeled = project.export().set_index("question")
    assert labeled["answer"].to_dict() == dict(zip(asked, meant, strict=True))
    assert labeled["answer_start"][asked[2]] == context.index(drawn)

    # The same annotations, read from the server's own export.
    export = studio.api.get(
        f"/api/projects/{studio.project_id(project)}/export", params={"exportType": "JSON"}
    )
    Path("export.json").write_bytes(export.content)
    Project("again").init("export.json", task="qa", test_size=0)
    assert Project("again").export().set_index("question")["answer"].to_dict() == labeled["answer"].to_dict()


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
