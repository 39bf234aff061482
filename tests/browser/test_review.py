"""The reviewer's form shows the answers so far."""

from playwright.sync_api import expect

from tests.support.browsing import drag, stream, submit
from tests.support.disputes import TEXT, disputed, entities, one_entity_in_dispute


def test_the_reviewer_sees_each_answer_and_starts_from_what_all_agree_on(studio, page, make_project):
    project, agreed = one_entity_in_dispute(make_project)
    project.review()
    page.goto(stream(studio, project))
    answers = page.locator(".so-far .answer")
    expect(answers).to_have_count(2)
    expect(answers.nth(0).locator(".unmarked")).to_have_text("patients")
    expect(answers.nth(1).locator(".differs")).to_have_text(["patients", "SIGN"])
    expect(answers.nth(1).locator(".agreed:not(.name)")).to_have_text(["ibuprofen", "rash"])
    expect(answers.nth(1).locator(".differs").first).to_be_in_viewport()
    page.keyboard.press("2")
    drag(page, "helped", "helped")
    submit(page)
    project.pull()
    assert project.export()["entities"][0] == entities(agreed[0], ("helped", "SIGN"), *agreed[1:])

    answers = ["late", "<i>$text</i>"], ["late", "rude"]
    project = disputed(make_project, "multilabel", "labels", *answers, name="ticks", text="It came late.")
    project.review()
    page.goto(stream(studio, project))
    expect(page.locator(".so-far .differs")).to_have_text(["<i>$text</i>", "rude"])
    page.locator(".classes").get_by_text("rude").click()
    submit(page)
    project.pull()
    assert sorted(project.export()["labels"][0]) == ["late", "rude"]

    answers = ["Aspirin <b>helped</b>", "ibuprofen", "No answer"]
    project = disputed(make_project, "qa", "answer", *answers, name="qa", question="Which?", context=TEXT)
    project.review()
    page.goto(stream(studio, project))
    expect(page.locator(".so-far .differs")).to_have_text(answers)
    drag(page, "Aspirin", "Aspirin")
    submit(page)
    project.pull()
    assert project.export()["answer"][0] == "Aspirin"
