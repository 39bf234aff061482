"""Reviews through files, and second answers that are missing."""

import pandas as pd

from tests.support.disputes import entities, one_entity_in_dispute
from tests.support.helpers import configure, fill_in


def test_a_file_for_review_sets_the_agreed_part_apart(make_project):
    project, agreed = one_entity_in_dispute(make_project)
    project.review(to="review.csv")
    batch = pd.read_csv("review.csv", dtype=str)
    assert "patients" in batch["disputed"][0] and "patients" not in batch["all agree on"][0]
    batch.assign(entities=batch["all agree on"] + "; " + batch["disputed"]).to_csv("review.csv", index=False)
    project.pull("review.csv")
    assert project.export()["entities"][0] == entities(*agreed[:2], ("patients", "SIGN"), agreed[2])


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
