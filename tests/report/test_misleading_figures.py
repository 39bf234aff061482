"""Figures that once misled, or that left out what a reader needs to judge them. On synthetic data."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from alloop.report.answers import answers
from alloop.report.content import Details
from alloop.tasks import task_class
from alloop.tasks.qa.dialogues import clinical_dialogues
from tests.support.helpers import configure


def test_answers_pulled_since_training_leave_the_figures_standing_with_their_date(
    make_project, label_round, cli
):
    project = make_project(test_size=150)
    for _ in range(3):
        label_round(project, 90)
        project.retrain()
    before = project.status()
    assert before.figures_are_current and before.outlook.likely_gain is not None
    label_round(project, 10)
    after = project.status()
    assert after.test_labels > before.test_labels and not after.figures_are_current
    assert (after.estimate, after.verdict) == (before.estimate, before.verdict)
    assert after.outlook.likely_gain is not None and after.outlook.batch > 10
    page = Path(project.report().html).read_text()
    dated = f"measured on {date.today()}, with {before.model_labels} training labels"
    assert dated in page and "too early" not in page.lower() and "should add" in page
    assert dated in " ".join(cli("status", "-C", project.folder).stdout.split())


def test_questions_are_compared_with_always_saying_no_answer(make_project, cli):
    rows = clinical_dialogues(90, seed=0)
    none = {"text": [], "answer_start": []}
    rows["answers"] = [each if number % 3 == 0 else none for number, each in enumerate(rows["answers"])]
    project = make_project(rows, task="qa", encoder="bidaf", test_size=30)
    configure(project, "model", hidden_size=4, samples=4)
    configure(project, "training", epochs=1)
    baseline = project.retrain().baseline
    share = (project.export().query("split == 'test'")["answer"] == "No answer").mean()
    assert baseline.answer == "No answer" and share > 0.5
    assert baseline.metrics == pytest.approx({"exact_match": share, "f1": share, "answerable_f1": 0})
    assert (
        f"Always answering 'No answer' scores exact match {share:.1%}"
        in cli("status", "-C", "project").stdout
    )

    def attention(exact_match):
        status = replace(project.status(), metrics={"exact_match": exact_match, "f1": 0.99})
        return " ".join(answers(status, Details(None, None, metric="f1")).attention.details)

    assert "no better than always answering 'No answer'" in attention(share - 0.03)
    assert "no better" not in attention(share + 0.03)


@pytest.mark.parametrize("task", ["classification", "pairs", "multilabel", "ner", "qa"])
def test_the_report_names_no_item_and_no_annotator_unless_asked(make_project, task):
    kind = task_class(task)
    rows = kind.synthetic_data(0)[:70]
    last = kind.content_columns[-1]
    rows = rows.assign(**{name: rows[name] + " xylophone" for name in {last, kind.content_columns[0]}})
    rows = rows.assign(id=[f"customer-{number}" for number in range(70)], annotator="ana@example.com")
    project = make_project(rows[:55], task=task, encoder="bidaf" if task == "qa" else "ngram", test_size=15)
    project.add(rows[55:][["id", *kind.content_columns]])
    configure(project, "model", hidden_size=4, samples=4)
    configure(project, "training", epochs=1)
    project.retrain()
    secrets = ["xylophone", "customer-", "ana@example.com"]
    private, full = (Path(project.report(**asked).html).read_text() for asked in ({}, {"text": True}))
    assert [each for each in secrets if each in full] == secrets
    assert [each for each in secrets if each in private] == [] and "Annotator 1" in private
