"""The form for classes, in a real browser on a laptop's screen."""

from itertools import product

import httpx
import pandas as pd
from playwright.sync_api import expect

from alloop.annotation.label_studio.channel import LabelStudioChannel
from alloop.tasks.classification.form.form import ChoiceForm
from tests.support.browsing import (
    as_released,
    framed,
    leave_search,
    refused,
    reopen,
    search,
    stream,
    submit,
    update,
)
from tests.support.helpers import choice, configure, labels


def arrive(page, task):
    expect(page.locator(".lsf-htx-richtext")).to_have_text(task["data"]["text"].replace("\n", ""))


def ticked(page, *names):
    expect(page.locator("label:has(:checked) :is(.name, .former)")).to_have_text(list(names))


def test_77_classes_by_keyboard(studio, page, make_project):
    things = [
        "card",
        "transfer",
        "top_up",
        "cash_withdrawal",
        "direct_debit",
        "refund",
        "virtual_card",
        "pin",
    ]
    troubles = [
        "failed",
        "pending",
        "declined",
        "fee",
        "limit",
        "not_recognised",
        "reverted",
        "blocked",
        "help",
    ]
    names = [f"{thing}_{trouble}" for thing, trouble in product(things, troubles)][1:]
    names += [
        "lost_or_stolen_card",
        "card_payment_wrong_exchange_rate",
        "exchange_rate",
        "wrong_exchange_rate_for_cash",
        "true",
        "$5",
    ]
    rows = pd.DataFrame(
        [(f"{name.replace('_', ' ')} {n}", name if n else None) for name in names for n in range(3)],
        columns=["text", "label"],
    )
    project = make_project(rows, labels=names, test_size=0)
    project.retrain()
    configure(
        project, "annotation", blind_share=0, descriptions={"exchange_rate": "How <b>rates</b> are set"}
    )
    project.acquire(4)
    configure(project, "annotation", blind_share=1)
    project.acquire(1)
    tasks, keys = studio.tasks(project), page.keyboard
    offered, listed = page.locator(".suggested .name"), page.locator(".classes .name:visible")
    page.goto(stream(studio, project))

    arrive(page, tasks[0])
    expect(offered).to_have_count(5)
    assert offered.first.inner_text() == tasks[0]["predictions"][0]["result"][0]["value"]["choices"][0]
    expect(listed).to_have_count(77)
    expect(page.locator(".classes .name", has_text="$5")).to_be_in_viewport()
    keys.type("exchange rate 1\n")  # outside the box
    refused(page)
    search(page, "")
    search(page, "exchange", then="Control+Enter")
    expect(listed).to_have_count(3)
    expect(page.get_by_text("How <b>rates</b> are set").first).to_be_visible()
    assert framed(page) == []
    ticked(page)
    search(page, "exchange_rate")
    ticked(page, "exchange_rate")
    search(page, "card lost", then=None)  # a change of mind, with words left out and in another order
    assert framed(page) == ["lost_or_stolen_card"]
    leave_search(page, "Control+Enter")
    ticked(page, "lost_or_stolen_card")
    submit(page)

    arrive(page, tasks[1])
    search(page, "wrong exchange rate")  # which holds one class's name, and is in two others
    refused(page)
    search(page, "pin", then="Escape")
    page.locator(".classes").get_by_text("pin_help").click()
    search(page, "fee", then=None)
    keys.press("Tab")
    leave_search(page, "Space")
    ticked(page, "pin_fee")
    search(page, "Exchange rate ")
    ticked(page, "exchange_rate")
    page.locator(".classes label:has(:checked)").click()  # which must not take the keyboard
    page.wait_for_function("document.activeElement === document.body")
    submit(page)

    arrive(page, tasks[2])
    second = offered.nth(1).inner_text()
    keys.press("Shift+2")
    search(page, "", then="Control+Enter")
    search(page, "no class")  # which finds no class, and must not tick "No class fits" unframed
    ticked(page, second)
    expect(offered.nth(1)).to_be_in_viewport()
    submit(page)

    arrive(page, tasks[3])
    for key in ("Enter", "Control+Enter", "Escape"):
        search(page, "mortgage", then=None)
        expect(listed).to_have_count(0)
        expect(page.get_by_text("No class matches")).to_be_visible()
        expect(page.get_by_text("No class fits")).to_be_in_viewport(ratio=1)
        leave_search(page, key)
        expect(listed).to_have_count(77)
    keys.press("Shift+0")
    submit(page)

    arrive(page, tasks[4])
    expect(offered).to_have_count(0)
    search(page, "true")
    submit(page)

    # A suggested class opens ticked in both its places, and one other tick replaces both.
    reopen(page, studio, project, tasks[2])
    ticked(page, second, second)
    search(page, "cash wrong rate")
    ticked(page, "wrong_exchange_rate_for_cash")
    update(page)

    pulled = project.pull()
    assert (pulled.new, pulled.no_class) == (4, 1)
    meant = ["lost_or_stolen_card", "exchange_rate", "wrong_exchange_rate_for_cash", "(no class)", "true"]
    stored = [task["annotations"][0]["result"][0]["value"]["choices"] for task in studio.tasks(project)]
    assert stored == [[name] for name in meant]
    assert [labels(project)[task["data"]["text"]] for task in tasks[:3]] == meant[:3]
    # The form's other controls leave nothing in an annotation, so its exports can be read too.
    results = [one["result"] for task in studio.tasks(project) for one in task["annotations"]]
    assert [[part["from_name"] for part in result] for result in results] == [["label"]] * 5


def test_a_suggestion_under_a_long_text_and_users_text_as_text(studio, page, make_project):
    names = ["$5 off <b>", 'R&D "x"', "US$ price", "$text", "日本語"]
    filler = "\nand so on" * 60
    texts = [
        f"<script>alert({n})</script> &amp; $label \0 {name}{filler}" for name in names for n in range(4)
    ]
    known = [name if number else None for name in names for number in range(4)]
    project = make_project(pd.DataFrame({"text": texts, "label": known}), test_size=0)
    instructions, description = "Read it <i>twice</i>.\n\n  - $5 &amp; up", "Deals <img src=x> &amp;\n$text"
    configure(
        project, "annotation", blind_share=0, instructions=instructions, descriptions={"$TEXT": description}
    )
    project.retrain()
    project.acquire(3)
    project.acquire(2)  # a later round must not cost the first its suggestions
    tasks, hosts = studio.tasks(project), set()
    own = [task["data"]["text"].partition("\ufffd ")[2].removesuffix(filler) for task in tasks]
    page.on("request", lambda request: hosts.add(httpx.URL(request.url).host))
    page.goto(stream(studio, project))
    assert page.get_by_text("Read it <i>twice</i>.").inner_text().replace("\xa0", " ") == instructions
    page.get_by_role("button", name="Close modal").click()

    arrive(page, tasks[0])
    assert page.locator(".classes .description").inner_text() == description
    expect(page.locator(".suggested .name")).to_have_text([own[0]])
    for shown in page.locator(".alloop .name").all():
        expect(shown).to_be_in_viewport(ratio=1)
    ticked(page)
    refused(page)
    page.keyboard.press(str(project.status().classes.index(own[0]) + 1))  # the suggested class's own key
    ticked(page, own[0])
    submit(page)

    arrive(page, tasks[1])
    other = "$text" if own[1] == "$5 off <b>" else "$5 off <b>"
    page.keyboard.press("Shift+1")
    ticked(page, own[1])
    page.locator(".classes .name").get_by_text(other).click()
    ticked(page, other)
    submit(page)

    arrive(page, tasks[2])
    page.locator(".suggested .name").click()
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
        page.click("[data-testid=bottombar-skip-button]")

    pulled = project.pull()
    assert (pulled.new, pulled.skipped, pulled.out) == (2, 1, 2)
    found = {text.replace("\0", "\ufffd"): label for text, label in labels(project).items()}
    assert [found.get(task["data"]["text"]) for task in tasks[:3]] == [own[0], other, None]
    assert hosts <= {"127.0.0.1", ""}


def test_a_released_project_goes_on_through_a_merge_and_a_fifteenth_class(
    studio, page, make_project, monkeypatch
):
    names = [f"topic {letter}" for letter in "abcdefghijkl"]  # whose keys were 1 to 0, q and w
    rows = pd.DataFrame({"text": [f"on {name} {n}" for name in names for n in range(3)], "label": None})
    rows["label"] = pd.Series([name for name in names for _ in range(3)]).where(
        ~rows.index.isin([3, 4, 6, 9])
    )
    project = make_project(rows, labels=names, test_size=0)
    configure(project, "annotation", blind_share=0)
    project.retrain()
    with monkeypatch.context() as patch:
        as_released(patch, ChoiceForm, "released-choice-form.xml")
        patch.setattr(LabelStudioChannel, "_likeliest", lambda _, items: [["2"]] * len(items))
        project.acquire(4)
    answered, drafted, offered, later = studio.tasks(project)
    studio.annotate(answered, choice("topic b"))  # and not pulled yet
    studio.call("POST", f"tasks/{drafted['id']}/drafts", json={"result": choice("topic b")})

    assert project.merge_classes("topic b", into="topic a").notes == []
    project.rename_class("topic a", "$5 <new>")
    assert "The keys 'q', 'w' no longer tick" in " ".join(project.add_classes("m", "n", "o", "praise").notes)

    def load(task):
        # Not by a click on its row, after which the editor starts over and drops the first keys.
        reopen(page, studio, project, task)
        arrive(page, task)

    def open_task(task):
        page.get_by_test_id("bottombar-update-button").wait_for()  # the last one has been saved
        load(task)

    load(answered)
    if not page.locator("label:has(:checked)").count():  # rarely, a first visit shows no stored answer
        load(answered)
    ticked(page, "$5 <new> (was topic b)")
    expect(page.locator(".former:visible")).to_have_count(1)
    open_task(drafted)
    ticked(page, "$5 <new> (was topic b)")
    submit(page)
    open_task(offered)
    expect(page.locator(".suggested .name")).to_have_text(["$5 <new>"])
    expect(page.locator(".former:visible")).to_have_count(0)
    page.keyboard.press("q")
    ticked(page)
    for key, name in [("3", "topic c"), ("1", "$5 <new>"), ("0", "topic j"), ("2", "$5 <new>")]:
        page.keyboard.press(key)
        ticked(page, name)
    submit(page)
    open_task(later)
    search(page, "praise")
    ticked(page, "praise")
    submit(page)

    assert project.pull().new == 4
    found = [labels(project)[task["data"]["text"]] for task in (answered, drafted, offered, later)]
    assert found == ["$5 <new>"] * 3 + ["praise"]
