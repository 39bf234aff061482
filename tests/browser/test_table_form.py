"""The form for a table of questions, in a real browser, on synthetic dialogues of over 300 words."""

import random

import pandas as pd
from playwright.sync_api import expect

from alloop.tasks.qa.dialogues import Call
from tests.support.browsing import SUBMIT, arrive, drag, exported, marked, stream, submit
from tests.support.helpers import configure

START = (
    "Nurse: 👨‍👩‍👧 What do you take?\r\n"
    "Patient: I take aspirin daily, and ibuprofen twice a day,\nand some paracetamol at night."
)
END = "Patient: Oh, and insulin, for my sugar."
QUESTIONS = {
    "medicines": "Which medicines does the patient take?",
    'dose "$5" <&>': 'How often is <b>each</b> taken, for $5 or "$text"?',
    "الألم": "أين يشعر المريض بالألم؟",
}
DOSE = "dose ”＄5” <&>"  # the editor's name for that question
NO = "No answer"


def dialogues(number):
    rng, middle = random.Random(0), ""
    while len(middle.split()) < 300:
        middle += Call(rng).text + "\n"
    return pd.DataFrame({"text": [f"{START}\n{middle}{END} Call {n:03}" for n in range(number)]})


def at(words, question):
    return f"{START.index(words)}:{START.index(words) + len(words)}:{question}"


def badges(page):
    """What each question's row says beside its wording. CSS draws that, so it is read from the layout."""
    session = page.context.new_cdp_session(page)
    snapshot = session.send("DOMSnapshot.captureSnapshot", {"computedStyles": []})
    session.detach()
    strings, nodes, layout = snapshot["strings"], *map(snapshot["documents"][0].get, ("nodes", "layout"))
    found = {}
    for node, text in zip(layout["nodeIndex"], layout["text"], strict=True):
        if text >= 0 and node in nodes["pseudoType"]["index"]:
            attributes = " ".join(strings[each] for each in nodes["attributes"][nodes["parentIndex"][node]])
            if {"lsf-label", "wording"} & {*attributes.split()}:
                found[node] = found.get(node, "") + strings[text]
    return list(found.values())


def mark(page, key, first_word, last_word=None, **options):
    page.keyboard.press(key)
    drag(page, first_word, last_word or first_word, **options)


def to_the_end(page):
    page.locator(".lsf-richtext__line").last.scroll_into_view_if_needed()
    for row in page.locator(".lsf-label, .none").all():
        expect(row).to_be_in_viewport(ratio=1)


def cells(rows, tasks, names):
    """Each task's answers, with None for an open cell."""
    rows = rows.set_index(rows["text"].str[-8:])[names].astype(object)
    return [[None if pd.isna(cell) else cell for cell in rows.loc[t["data"]["text"][-8:]]] for t in tasks]


def test_answers_are_stored_as_they_are_shown(studio, page, make_project, send):
    project = make_project(dialogues(5), questions=QUESTIONS, encoder="bidaf", test_size=0)
    suggested = " ".join([at("aspirin", 1), at("ibuprofen", 1), at("ibuprofen twice", 2), at("night", 3)])
    tasks, keys = send(project, suggested, at("day,\nand", 2) + "?3", None), page.keyboard
    spans = page.locator(".lsf-htx-richtext .htx-highlight")
    page.goto(stream(studio, project))

    arrive(page, tasks[0])
    expect(spans).to_have_count(4)
    expect(page.locator(".wording")).to_have_text([*QUESTIONS.values()])
    expect(page.locator(".wording").last).to_have_css("direction", "rtl")
    expect(page.get_by_text("The model suggests 4 answers")).to_be_in_viewport()
    assert badges(page) == ["2 marked", "1 marked", "1 marked"]
    mark(page, "1", "paracetamol")  # a further answer, which replaces none
    mark(page, "2", "aspirin", "daily")  # over another question's suggestion, which stays
    mark(page, "2", "twice", "a day")  # partly over its own question's, which goes
    spans.get_by_text("night").click()
    keys.press("Backspace")
    assert badges(page) == ["3 marked", "2 marked", NO]
    mark(page, "1", "I take", "daily")  # around a suggestion, and so in several pieces
    assert "aspirin = medicines" not in marked(page)
    keys.press("Control+z")
    assert sorted(marked(page)) == [
        "aspirin = medicines",
        f"aspirin daily = {DOSE}",
        "ibuprofen = medicines",
        "paracetamol = medicines",
        f"twice a day = {DOSE}",
    ]
    to_the_end(page)
    mark(page, "1", "insulin")
    mark(page, "3", "my sugar", beyond=(900, 0))  # released over the questions
    assert badges(page) == ["4 marked", "2 marked", "1 marked"]
    submit(page)

    # The questions change while this page stays open, and a later suggestion answers the new one.
    arrive(page, tasks[1])
    expect(page.get_by_text(f"It has no suggestion for '{QUESTIONS['الألم']}'")).to_be_in_viewport()
    project.rename_class("medicines", "drugs")
    configure(project, "questions", when="When is it taken?", drugs="Which drugs are taken?")
    tasks = send(project, f"{at('aspirin', 1)} {at('at night', 4)}")
    mark(page, "2", "twice", "day,")  # A suggestion on two lines is not replaced, and so it stays in view.
    assert badges(page) == [NO, "2 marked", NO]
    submit(page)

    arrive(page, tasks[2])
    expect(page.locator(SUBMIT)).to_be_disabled()
    expect(page.locator(".suggested")).to_be_hidden()
    mark(page, "1", "aspirin")
    page.get_by_text("The text answers none of the questions").click()
    assert (marked(page), badges(page)) == ([], [NO, NO, NO])
    submit(page)

    arrive(page, tasks[3])
    expect(spans).to_have_count(2)
    assert marked(page) == ["aspirin = medicines"]
    submit(page)

    assert project.pull().new == 4
    others = [*QUESTIONS][1:]
    first = ["aspirin; ibuprofen; paracetamol; insulin", "aspirin daily; twice a day"]
    stored = [
        [*first, f"my sugar.{tasks[0]['data']['text'][-9:]}", None],
        [NO, "twice a day,; day, and", NO, None],
        [NO, NO, NO, None],
        ["aspirin", NO, NO, None],
    ]
    assert cells(project.export(), tasks, ["drugs", *others, "when"]) == stored
    again = exported(studio, project, questions=QUESTIONS | {"when": "When?"}, encoder="bidaf")
    assert cells(again, tasks, ["medicines", *others, "when"]) == stored

    # The texts come back for the new question, and keep their answers.
    project.review()
    page.goto(stream(studio, project))
    for task in studio.tasks(project):
        arrive(page, task)
        expect(page.locator(".so-far")).to_contain_text("Not answered yet: When is it taken?")
        if task["predictions"]:
            spans.first.wait_for()
        expect(page.locator(".wording").first).to_have_text("Which drugs are taken?")
        assert badges(page)[3:] == [NO, "New"]
        mark(page, "4", "night")
        submit(page)
    project.pull()
    assert cells(project.export(), tasks, ["drugs", *others, "when"]) == [
        [*row[:3], "night"] for row in stored
    ]


def test_twenty_questions_stay_in_view_on_a_laptop(studio, page, make_project, send):
    questions = {
        f"q{n}": f"What was the patient doing when symptom number {n} first began?" for n in range(20)
    }
    project = make_project(dialogues(1), questions=questions, encoder="bidaf", test_size=0)
    tasks = send(project, at("aspirin", 20))
    page.goto(stream(studio, project))
    page.locator(".htx-highlight").wait_for()
    mark(page, "z", "aspirin", "daily")
    to_the_end(page)
    mark(page, "q", "insulin")
    assert marked(page) == ["aspirin daily = q19", "insulin = q10"]
    submit(page)
    project.pull()
    assert cells(project.export(), tasks, ["q1", "q10", "q19"]) == [[NO, "insulin", "aspirin daily"]]
