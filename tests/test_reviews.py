"""A review is the lead's: it has a queue of its own, and shows the answers so far."""

import pandas as pd
import pytest
from browsing import drag, stream, submit
from helpers import choice, configure, fill_in, labels
from playwright.sync_api import expect

FILLER = "The weather was mild all week. " * 100
TEXT = f"Aspirin <b>helped</b> $text.\n{FILLER}Then 🙂 ibuprofen gave the patients a rash."


def entities(*marked):
    return [
        {"start": TEXT.index(word), "end": TEXT.index(word) + len(word), "label": name}
        for word, name in marked
    ]


def disputed(make_project, task, column, *answers, name="project", **content):
    rows = pd.DataFrame({column: answers, "annotator": [f"p{n}" for n in range(len(answers))]})
    encoder = "bidaf" if task == "qa" else "ngram"
    return make_project(rows.assign(id="a", **content), name, task=task, test_size=0, encoder=encoder)


@pytest.fixture
def one_entity_in_dispute(make_project):
    agreed = [("Aspirin", "DRUG"), ("ibuprofen", "DRUG"), ("rash", "SIGN")]
    answers = entities(*agreed), entities(*agreed, ("patients", "SIGN"))
    return disputed(make_project, "ner", "entities", *answers, text=TEXT), agreed


def test_the_reviewer_sees_each_answer_and_starts_from_what_all_agree_on(
    studio, page, make_project, one_entity_in_dispute
):
    project, agreed = one_entity_in_dispute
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


def test_a_file_for_review_sets_the_agreed_part_apart(one_entity_in_dispute):
    project, agreed = one_entity_in_dispute
    project.review(to="review.csv")
    batch = pd.read_csv("review.csv", dtype=str)
    assert "patients" in batch["disputed"][0] and "patients" not in batch["all agree on"][0]
    batch.assign(entities=batch["all agree on"] + "; " + batch["disputed"]).to_csv("review.csv", index=False)
    project.pull("review.csv")
    assert project.export()["entities"][0] == entities(*agreed[:2], ("patients", "SIGN"), agreed[2])


def test_reviews_stay_out_of_the_annotators_queue(studio, make_project):
    project = make_project(test_size=0)
    configure(project, "annotation", overlap=1)
    project.acquire(2)
    queue, (split, single) = studio.project_id(project), studio.tasks(project)
    for task in (split, single):
        studio.annotate(task, choice("billing"))
    project.pull()
    assert project.status().missing_second_answers == 2
    text = split["data"]["text"]
    item = project.export().set_index("text")["id"][text]
    project.add(pd.DataFrame({"id": [item], "label": "referral", "annotator": "ben"}))
    assert (project.status().tied, project.status().missing_second_answers) == (1, 1)

    project.review()
    reviews, [review] = studio.project_id(project), studio.tasks(project)
    assert reviews != queue and not review["predictions"]
    studio.annotate(review, [], was_cancelled=True)
    project.pull()
    project.add_classes("praise")
    project.acquire(1)
    assert studio.project_id(project) == queue and len(studio.tasks(project)) == 3

    project.review()  # the skipped one again
    assert studio.project_id(project) == reviews
    forms = [studio.call("GET", f"projects/{each}/")["label_config"] for each in (queue, reviews)]
    assert [("praise" in form, "so_far" in form) for form in forms] == [(True, False), (True, True)]
    studio.annotate(studio.tasks(project)[-1], choice("praise"))
    project.pull()
    assert labels(project)[text] == "praise"
    project.add(project.export()[["id"]].assign(label="referral"))  # so that every item is decided
    assert project.status().missing_second_answers == 0

    project.remove(item)
    assert not studio.call("GET", "tasks/", params={"project": reviews})["tasks"]


def test_a_skipped_review_comes_again_after_the_others(make_project):
    rows = pd.DataFrame({"id": list("aabb"), "label": ["x", "y"] * 2, "annotator": ["ana", "ben"] * 2})
    project = make_project(rows.assign(text="about " + rows["id"]), test_size=0)
    [first] = project.review(1, to="review.csv").doubts
    fill_in("review.csv", lambda _: "(skip)")
    project.pull("review.csv")
    assert [doubt.id == first.id for doubt in project.review(dry_run=True).doubts] == [False, True]


def test_status_says_when_second_answers_are_missing(make_project, cli):
    project = make_project(test_size=0)
    configure(project, "annotation", overlap=1)
    project.acquire(3, to="batch.csv")
    assert project.status().missing_second_answers == 0
    for name, missing in [("ana", True), ("ana", True), ("ben", False)]:
        fill_in("batch.csv", lambda _: "billing", annotator=name)
        project.pull("batch.csv")
        assert (
            "A second answer is missing for 3 items" in cli("status", "-C", project.folder).stdout
        ) is missing
