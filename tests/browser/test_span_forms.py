"""The forms for entities and for answers, in a real browser on a laptop's screen."""

import pandas as pd
from playwright.sync_api import expect

from alloop.annotation.label_studio.channel import LabelStudioChannel
from alloop.tasks.qa.form import SpanForm
from tests.support.browsing import SUBMIT, arrive, as_released, drag, exported, marked, stream, submit
from tests.support.helpers import configure

AMBER = "rgb(217, 138, 31)"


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
    drag(page, "pain", "today")  # over two lines, and partly over the first
    assert marked(page) == ["painin   both knees today"]
    page.keyboard.press("1")
    drag(page, "Nurse", "Nurse", beyond=(0, -40))  # above the first line
    assert marked(page) == ["Nurse"]
    page.keyboard.press("Control+z")
    assert marked(page) == ["painin   both knees today"]
    for _ in range(10):  # more than one digit can tell apart
        page.keyboard.press("1")
        drag(page, "Patient", "Patient")
    page.keyboard.press("1")
    drag(page, "both", "today", beyond=(1000, 0))  # over the side panel
    page.keyboard.press("1")
    drag(page, "knees", "knees")  # narrower
    assert marked(page) == ["knees"]
    expect(page.locator(".lsf-outliner-item:visible")).to_have_count(0)
    submit(page)

    read(both)
    drag(page, "today", "today")
    box.click()
    expect(page.locator(".htx-highlight")).to_have_css("background-color", unseen)
    submit(page)

    meant = ["No answer", "pain", drawn, drawn, "Lima", "No answer", "knees", "No answer"]
    asked = [task["data"]["question"] for task in studio.tasks(project)]
    assert project.pull().notes == []
    labeled = project.export().set_index("question")
    assert labeled["answer"].to_dict() == dict(zip(asked, meant, strict=True))
    assert labeled["answer_start"][asked[2]] == context.index(drawn)

    # The same annotations, read from the server's own export.
    again = exported(studio, project, task="qa").set_index("question")
    assert again["answer"].to_dict() == labeled["answer"].to_dict()

    # Reopened, an answer shows what counts: every span of the released form, and the last of today's.
    wider = span | {"id": "wider", "value": span["value"] | {"start": context.index("sharp")}}
    other = span | {
        "id": "other",
        "value": span["value"] | {"start": len(context) - 5, "end": len(context) - 1},
    }
    [annotation] = studio.tasks(project)[0]["annotations"]
    studio.call("PATCH", f"annotations/{annotation['id']}/", json={"result": [wider, other]})
    for task, shown in [(done[0], ["sharp 🙂  pain", "Lima"]), (redrawn, ["knees"])]:
        page.goto(f"/projects/{studio.project_id(project)}/data?task={task['id']}", wait_until="networkidle")
        page.locator(".htx-highlight").first.wait_for()
        assert marked(page) == shown


def test_entities_are_stored_as_they_are_shown(studio, page, make_project, send):
    start = "👨‍👩‍👧 <b>Hi</b>\0 𝒜\r\n\r\nZoë 🙂  van\r\nDam flew from Lima to Oslo on Monday"
    rows = pd.DataFrame({"text": [f"{start}, trip {n}." for n in range(5)]})
    project = make_project(rows, task="ner", labels=["PERSON", "PLACE", 'DAY "$5"'], test_size=0)
    configure(project, "annotation", descriptions={"PLACE": "A town or a <i>country</i>"})

    def at(words, class_id):
        return f"{start.index(words)}:{start.index(words) + len(words)}:{class_id}"

    suggested = " ".join([at("flew", 2), at("Lima", 1), at("Oslo", 2)])
    misplaced = " ".join([at("𝒜", 1), at("van\r\nDam", 2), at("from Lima", 2), at("slo", 1), at("Monday", 1)])
    tasks, keys = send(project, suggested, misplaced, suggested, "", None), page.keyboard
    spans, escape = page.locator(".lsf-htx-richtext .htx-highlight"), page.get_by_text("Press Esc before")
    page.goto(stream(studio, project))

    arrive(page, tasks[0])
    expect(page.get_by_text("The model suggests 3 entities")).to_be_in_viewport()
    expect(page.get_by_text("A town or a <i>country</i>")).to_be_visible()
    expect(spans.first).to_have_css("border-bottom-color", AMBER)
    keys.press("1")
    drag(page, "Zoë", "Dam")
    expect(spans.first).not_to_have_css("border-bottom-color", AMBER)
    spans.get_by_text("flew").click()
    keys.press("Backspace")
    spans.get_by_text("Lima").click()
    keys.type("23")  # the second is meant for the next entity, but the editor gives it to this one too
    drag(page, "Monday", "Monday")
    expect(escape).to_be_visible()
    assert marked(page)[1:] == ["Lima = DAY ”＄5”", "Oslo = PLACE"]  # so the form draws nothing more
    keys.press("Control+z")
    keys.press("Escape")
    expect(escape).to_be_hidden()
    keys.press("3")
    drag(page, "Monday", "Monday", beyond=(0, 40))  # below the last line
    keys.press("1")
    drag(page, " <b>", " <b>", beyond=(-27, 0))  # a slip over a space
    assert marked(page)[:4] == ["  = PERSON", "Zoë 🙂  vanDam = PERSON", "Lima = PLACE", "Oslo = PLACE"]
    submit(page)

    arrive(page, tasks[1])
    expect(spans).to_have_count(6)
    keys.press("1")
    drag(page, "Dam", "Dam")  # one of a suggestion's two lines
    keys.press("2")
    drag(page, "Lima", "Lima")  # narrower
    drag(page, "to", "to")  # with no class
    keys.press("2")
    drag(page, "O", "slo")  # wider
    keys.press("2")
    drag(page, "Mon", "Mon")
    spans.get_by_text("Mon", exact=True).click()  # the very next click is not lost
    keys.press("Backspace")  # which brings the suggestion back
    keys.press("1")
    drag(page, "Hi", "Hi", beyond=(0, -40))  # above the first line
    keys.press("1")
    drag(page, "Zoë", "Zoë", beyond=(-2000, 0))  # back, and out of the window
    fixed = ["Hi = PERSON", "𝒜 = PERSON", "Dam = PERSON", "Lima = PLACE", "Oslo = PLACE", "Monday = PERSON"]
    assert marked(page) == fixed
    expect(page.locator(".lsf-outliner-item:visible")).to_have_count(0)
    submit(page)

    arrive(page, tasks[2])
    expect(spans).to_have_count(3)
    keys.press("Shift+0")
    expect(spans.first).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    submit(page)

    arrive(page, tasks[3])
    expect(page.get_by_text("The model suggests none")).to_be_visible()
    expect(page.locator(SUBMIT)).to_be_disabled()
    keys.press("Shift+0")
    submit(page)

    arrive(page, tasks[4])
    assert project.pull().new == 4
    drawn = ["Zoë 🙂  van\r\nDam = PERSON", "Lima = PLACE", "Oslo = PLACE", 'Monday = DAY "$5"']
    for rows in (project.export(), exported(studio, project, task="ner")):
        found = rows.set_index(rows["text"].str[-8:])["entities"]
        stored = [
            [
                f"{start[each['start'] : each['end']]} = {each['label']}"
                for each in found[task["data"]["text"][-8:]]
            ]
            for task in tasks[:4]
        ]
        assert stored == [drawn, fixed, [], []]

    more = {
        f"KIND_{n}": f"Anything of kind {n}, real or made up, but not a part of such a thing"
        for n in range(16)
    }
    project.add_classes(*more)
    configure(project, "annotation", descriptions=more)
    project.merge_classes("PERSON", into="PLACE")
    page.goto(f"/projects/{studio.project_id(project)}/data?task={tasks[1]['id']}", wait_until="networkidle")
    expect(spans.get_by_text("Hi")).to_be_visible()
    assert marked(page) == [each.replace("PERSON", "PLACE (was PERSON)") for each in fixed]
    expect(page.locator(".lsf-label:visible")).to_have_count(18)
    assert page.locator(".controls").bounding_box()["height"] < 300  # in this view's narrow pane
    expect(page.locator(".description:visible")).to_have_count(0)
    page.get_by_text("KIND_3").first.click()
    page.mouse.move(0, 0)
    expect(page.locator(".description:visible")).to_have_text([more["KIND_3"]])
