"""Figures that once misled, or that left out what a reader needs to judge them. On synthetic data."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import configure, fill_in
from tidy_messages import patient_messages

from alloop import AlloopError, Predictor, UsageError
from alloop.evaluation.stopping import outlook
from alloop.report.answers import answers
from alloop.report.content import Details
from alloop.tasks import task_class
from alloop.tasks.qa.dialogues import clinical_dialogues


def curve(low, high):
    scores = {"labels": [100, 200, 300], "value": [0.2, 0.3, 0.4], "low": low, "high": high}
    return pd.DataFrame(scores).assign(arm="active", segment=1, test_items=200)


def test_a_rough_score_gets_no_forecast(trained):
    assert outlook(curve(0.33, 0.47), 100, 0.1).likely_gain > 0.03
    rough = outlook(curve(0.02, 0.79), 100, 0.1)
    assert rough.likely_gain is None and not rough.stop
    assert "between 2% and 79%" in rough.advice and "would bring about" not in rough.advice
    card = answers(replace(trained.status(), outlook=rough), Details(None, None))[2]
    assert card.details == [rough.no_forecast]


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
    assert dated in page and "too early" not in page.lower() and "would add" in page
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
        return " ".join(answers(status, Details(None, None, metric="f1"))[3].details)

    assert "no better than always answering 'No answer'" in attention(share - 0.03)
    assert "no better" not in attention(share + 0.03)


@pytest.mark.parametrize("routed", ["before the class", "after it", "after a retrain without its labels"])
def test_the_finished_set_denies_no_class_that_the_model_never_knew(make_project, routed):
    rows = task_class("multilabel").synthetic_data(0)[:80]
    project = make_project(rows.assign(labels=rows["labels"][:40]), task="multilabel", test_size=0)
    configure(project, "training", epochs=2)
    project.retrain()
    known = project.status().classes
    if routed == "before the class":
        project.route(human_share=0)
    project.add_classes("parking")
    if routed == "after a retrain without its labels":
        project.retrain()
    if routed != "before the class":
        project.route(human_share=0)
    finished = project.export(finished=True, layout="columns")
    assert (finished["labeled_by"] == "model").sum() == 40 and finished["parking"].isna().all()
    assert finished[known].notna().all(axis=None) and "did not know 'parking'" in " ".join(
        finished.attrs["notes"]
    )

    project.add(pd.DataFrame({"id": rows["id"][:6], "parking": [1, 0, 0, 1, 0, 0]}))
    project.retrain()
    project.route(human_share=0)
    finished = project.export(finished=True, layout="columns")
    assert finished.loc[finished["labeled_by"] == "model", "parking"].notna().all()


def test_a_predictor_routes_as_route_does_under_every_goal(make_project, cli):
    rows = patient_messages(1300, seed=3).drop_duplicates("text", ignore_index=True)
    project, new = make_project(rows[:500], positive="prescription refill", test_size=300), rows[500:]
    project.retrain()
    project.export_model("model")
    new = pd.concat([new, pd.DataFrame({"id": ["blank"], "text": [" "]})]).drop(columns="label")
    new.to_csv("new.csv", index=False)
    project.route("new.csv", target_recall=0.8, audit=True, to="audit.csv")
    audited = fill_in("audit.csv", rows.set_index("id")["label"])["id"]
    project.pull("audit.csv")
    predictor, unasked = Predictor("model"), ~new["id"].isin(audited).to_numpy()
    for goal in (
        ["--target-recall", 0.8],
        ["--human-share", 0.3],
        ["--human-share", 0],
        ["--human-share", 1],
    ):
        routing = cli("route", "new.csv", *goal, "--out", "routes.csv", "-C", "project", "--json").json
        expected = pd.read_csv("routes.csv")["route"][unasked]
        assert list(predictor.predict(new, routing=routing)["route"][unasked]) == list(expected)
        assert expected.nunique() == (1 if goal[1] == 1 else 2)
        # The rule for `uncertainty` would part the items otherwise, so it gets no threshold to use.
        assert (routing["threshold"] is None) == (goal[1] != 0.3)

    with pytest.raises(UsageError, match="of the project's pool"):
        project.add(new[:20])
        predictor.predict(new, routing=project.route(human_share=0.5).attrs)
    with pytest.raises(UsageError, match="cannot sample"):
        predictor.predict(new, routing=project.route("new.csv", human_share=0.5, score="margin").attrs)
    with pytest.raises(UsageError, match="`routing` takes"):
        predictor.predict(new, routing=json.dumps(routing))
    project.retrain()
    with pytest.raises(AlloopError, match="another model"):
        predictor.predict(new, routing=project.route("new.csv", human_share=0.5).attrs)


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
