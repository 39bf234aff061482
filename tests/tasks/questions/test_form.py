"""How a table's annotations are read, and what a reviewer is sent, without a browser."""

import json
from pathlib import Path

import pytest

from alloop import Project
from alloop.annotation.earlier_answers import as_page
from alloop.settings import Settings
from alloop.tasks import task_class
from tests.support.helpers import said

TEXT = "I take aspirin daily at night."
QUESTIONS = {"drug": "Which drug?", "dose": "How often?", "when": "At what <time>?"}
NO = "No answer"


@pytest.fixture
def task():
    return task_class("questions")(Settings(task="questions", questions=QUESTIONS), {})


def span(words, label, control="spans"):
    value = {"start": TEXT.index(words), "end": TEXT.index(words) + len(words), "labels": [label]}
    return {"from_name": control, "to_name": "text", "origin": "manual", "value": value}


def stamp(last_id):
    return {"from_name": f"alloop_form_{last_id}", "to_name": "text", "value": {"number": 2}}


def adopted(rows, questions=QUESTIONS):
    """Start a project from an export, and return its notes, and its cells with "" for the open ones."""
    Path("export.json").write_text(json.dumps(rows))
    result = Project("project").init("export.json", questions=questions, encoder="bidaf", test_size=0)
    cells = Project("project").export().sort_values("text")[[*QUESTIONS]]
    return said(result), cells.fillna("").to_numpy().tolist()


def tasks(*results, **data):
    return [
        {"data": {"text": f"{TEXT} {n}"} | data, "annotations": [{"result": result}]}
        for n, result in enumerate(results)
    ]


def test_a_question_that_another_form_never_marks_stays_open():
    notes, cells = adopted(tasks([span("aspirin", "drug", "label")], [span("daily", "dose", "label")], []))
    assert cells == [["aspirin", NO, ""], [NO, "daily", ""], [NO, NO, ""]]
    assert "3 cells" in notes and "'when'" in notes


@pytest.mark.parametrize(
    ("order", "unmarked"), [(["drug", "dose", "when"], NO), (["when", "dose", "drug"], "")]
)
def test_an_older_page_says_nothing_of_a_later_question(order, unmarked):
    results = [span("aspirin", "drug"), stamp(2)], [span("night", "when"), stamp(3)]
    _, cells = adopted(tasks(*results, key="k", round=1, details=""), dict.fromkeys(order, "What?"))
    assert cells == [["aspirin", unmarked, ""], [NO, NO, "night"]]


def test_a_flat_export_keeps_its_stamps():
    rows = [
        {"text": f"{TEXT} {n}", "spans": [part["value"]], f"alloop_form_{last_id}": [{"number": 2}]}
        | {"annotation_id": n, "annotator": 1, "lead_time": 2}
        for n, (part, last_id) in enumerate([(span("aspirin", "drug"), 2), (span("night", "when"), 3)], 1)
    ]
    assert adopted(rows)[1] == [["aspirin", NO, ""], [NO, NO, "night"]]


@pytest.mark.parametrize("value", ["7:14:1 7:20:2", "7:14:1?3", "", "?2 3"])
def test_a_suggestion_keeps_its_open_cells_when_the_form_changes(task, value):
    offer = task.form.offer([value], {"text": TEXT})
    assert task.form.offered(offer.result, {"text": TEXT} | offer.data) == [value]
    assert ("At what <time>?" in offer.data["suggested"]) == ("?" in value)


def test_a_reviewer_starts_from_each_cell_that_is_not_in_dispute(task):
    # Two people nearly agree on the drug, and differ on the dose. The third answered only the dose.
    ballot = ["7:14:1 15:20:2?3", "7:13:1?3", "15:20:2?1 3"]
    assert task.labels.common(ballot) == "7:14:1?3"
    page = as_page(task, ballot, {"text": TEXT})
    assert "open-3" in page and "At what &lt;time&gt;?" in page and "disputed-2" in page

    ballot = ["7:14:1?2", "15:20:2?1"]
    assert task.labels.common(ballot) == "7:14:1 15:20:2"
    page = as_page(task, ballot, {"text": TEXT})
    assert "disputed-" not in page and "open-" not in page and "Amber" not in page
