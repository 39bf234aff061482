"""An answer in a sheet says nothing about a class that was added after the sheet went out."""

import pandas as pd

from alloop import Project
from tests.support.older_forms import four_items, not_asked


def test_in_an_older_sheet_each_person_knows_a_class_from_their_first_use_of_it(make_project):
    project = four_items(make_project)
    project.acquire(4, to="batch.csv")
    project.add_classes("c")
    sheet = pd.read_csv("batch.csv")
    sheet.assign(labels=["a", "c", "a", "a"], annotator=["kim", "kim", "kim", "lee"]).to_csv(
        "batch.csv", index=False
    )
    project.pull("batch.csv")
    assert [not_asked(project)[text] for text in sheet["text"]] == [["c"], [], [], ["c"]]


def test_review_offers_a_test_label_from_an_older_sheet_again():
    rows = pd.DataFrame({"text": [f"message number {n}" for n in range(60)]})
    (project := Project("project")).init(
        rows, task="multilabel", labels=["a", "b"], encoder="ngram", test_size=10
    )
    project.acquire(20, to="batch.csv")
    project.add_classes("c")
    pd.read_csv("batch.csv").assign(labels="a").to_csv("batch.csv", index=False)
    project.pull("batch.csv")
    assert len(project.review(test=True, to="again.csv").doubts) == project.status().test_labels > 0
