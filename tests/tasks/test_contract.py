"""Every task goes through the whole loop. So does one that only the tests define, in `support/more_tasks`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Predictor, Project, UsageError
from alloop.acquisition import Strategy, registry
from alloop.acquisition.registry import strategy_names
from alloop.loop.team.judging import judge_annotators
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from tests.support.campaign import QUICK_ENCODERS, TASK_NAMES, Campaign, offer_more_tasks, task_options
from tests.support.helpers import configure

NEED_A_CLASSIFIER = {"softmax", "plain-margin", "pl-variance", "distance", "nngp"}
NEED_A_POSITIVE_CLASS = {"positive-margin", "relevance"}
NEED_WORD_COUNTS = {"doubt-per-word"}
REFUSED_STRATEGIES = {
    "classification": NEED_A_POSITIVE_CLASS | NEED_WORD_COUNTS,
    "pairs": NEED_A_POSITIVE_CLASS | NEED_WORD_COUNTS,
    "multilabel": NEED_A_POSITIVE_CLASS | NEED_A_CLASSIFIER,
    "ner": NEED_A_POSITIVE_CLASS | NEED_A_CLASSIFIER,
    "qa": NEED_A_POSITIVE_CLASS | NEED_A_CLASSIFIER | NEED_WORD_COUNTS,
    "questions": NEED_A_POSITIVE_CLASS | NEED_A_CLASSIFIER,
    "topics": NEED_A_POSITIVE_CLASS | NEED_A_CLASSIFIER | NEED_WORD_COUNTS,
}


@pytest.fixture
def more_tasks(monkeypatch):
    offer_more_tasks(monkeypatch)


@pytest.fixture(params=TASK_NAMES)
def campaign(request, more_tasks):
    return Campaign(request.param)


def test_an_answer_survives_a_sheet_and_the_form(campaign):
    labels, form, metric = campaign.task.labels, campaign.task.form, campaign.task.metric
    for item in campaign.rows.to_dict("records"):
        typed = labels.display(item["value"], item)
        assert typed.strip() and labels.display(labels.parse(typed, item), item) == typed
        assert form.from_result(form.to_result(item["value"], item), item) == item["value"]
        assert form.from_result([], item) is None
    values, weights = campaign.rows["value"].tolist(), np.ones(len(campaign.rows))
    assert list(metric.scores(values, campaign.rows, weights).values()) == pytest.approx(
        [1] * len(metric.all_counts(values, campaign.rows))
    )
    assert metric.right(values, campaign.rows).all()
    assert metric.scores(values[1:] + values[:1], campaign.rows, weights)[metric.name] < 0.9


def test_the_whole_loop(campaign):
    project, metric = campaign.project, campaign.task.metric.name
    for _ in range(2):
        assert campaign.round(50).new == 50
        trained = project.retrain()
    assert campaign.labels() == campaign.shaped[list(campaign.labels())].to_dict()
    today = [point for point in trained.curve if point.arm == "active"][-1]
    assert today.value == pytest.approx(trained.metrics[metric]) and today.low < today.high
    assert trained.deferral.rows[0].kept[metric] == pytest.approx(today.value)
    assert f"<b>{trained.metrics[metric]:.1%}" in Path(project.report().html).read_text()

    assert len(project.review(5, to="review.csv").doubts) == 5
    assert campaign.answer("review.csv").changed == 0
    predicted = project.predict("items.csv").set_index("id")
    project.export_model("model")
    alone = Predictor("model").predict(campaign.rows[campaign.content])
    assert alone["prediction"].to_dict() == predicted["prediction"].to_dict()

    assert project.route(human_share=0.5, audit=True, to="audit.csv").attrs["batch"]["count"]
    campaign.answer("audit.csv")
    project.route(human_share=0.5, to="rest.csv")
    campaign.answer("rest.csv")
    assert len(project.export("all.jsonl", finished=True)) == 300
    labels = "answers" if campaign.task.questions else "labels"
    assert f"is older than the {labels}" in Path(project.report().html).read_text()
    project.remove(gone := next(iter(campaign.labels())))
    assert gone not in campaign.labels()

    project.export("labels.csv")
    assert project.add("labels.csv").labels == 0
    again = Project("again")
    again.init("labels.csv", **task_options(campaign.task.settings.task))
    assert again.export().set_index("id")[campaign.column].to_dict() == campaign.labels()


def test_annotators_are_compared_and_one_is_excluded(campaign):
    project, first = campaign.project, campaign.rows.drop_duplicates("key").index[:50]
    project.add(campaign.cells.loc[first].assign(annotator=["ana", "ben"] * 25).reset_index())
    judge_annotators(trials := Workspace(Folder(project.folder)).trials())
    judged = trials.snapshot.state.judged
    assert {name: (each.labels, each.concern) for name, each in judged.items()} == dict.fromkeys(
        ["ana", "ben"], (25, None)
    )
    configure(project, "annotation", excluded=["ben"])
    assert set(project.export(annotators=True)["annotators"]) == {"ana"}
    assert campaign.round(25).new == 25 and set(first) <= set(campaign.labels())


def test_a_search_becomes_a_batch(campaign):
    project = campaign.project
    assert project.search(r"\w", regex=True, k=15, to="found.csv").matches > 200
    assert campaign.answer("found.csv").new == 15
    assert set(project.export()["picked_by"]) == {"search"} and project.retrain().labels == 15
    first = project.search(".", regex=True, k=1).items[0]
    assert first.id in [item.id for item in project.search(first.text, k=10).items]
    assert first.id not in [item.id for item in project.search(like=first.id).items]


def test_a_simulation(campaign):
    settings = {
        **task_options(campaign.task.settings.task),
        "encoder": QUICK_ENCODERS.get(campaign.task.settings.task),
    }
    campaign.rows[campaign.content][:60].join(campaign.cells).to_csv("test.csv")
    simulated = campaign.project.simulate("truth.parquet", "test.csv", k=20, rounds=2, seeds=1, **settings)
    assert simulated.metric == campaign.task.metric.name
    assert [[point.labels for point in each.curve] for each in simulated.strategies] == [[20, 40]] * 2


def test_a_strategy_runs_or_is_refused_before_any_work(campaign, monkeypatch):
    campaign.round(30)
    campaign.project.retrain()
    refused = REFUSED_STRATEGIES[campaign.task.settings.task]
    assert refused < set(strategy_names())
    for name in strategy_names():
        if name in refused:
            with (
                monkeypatch.context() as patch,
                pytest.raises(AlloopError, match="which this task's model lacks"),
            ):
                patch.setattr("alloop.loop.workspace.Workspace.model", None)
                campaign.project.acquire(5, strategy=name, dry_run=True)
        else:
            assert name in campaign.project.acquire(5, strategy=name, dry_run=True).picked_by


def test_a_strategy_for_other_tasks_is_refused(make_project, messages, monkeypatch):
    class OnlyQuestions(Strategy):
        tasks = ("qa",)

        def score(self, samples):
            raise AssertionError

    monkeypatch.setattr(registry, "load_strategy", lambda name, options: OnlyQuestions())
    project = make_project()
    configure(project, "acquire", strategy="mine")
    messages.to_csv("all.csv")
    for call in (
        lambda: project.acquire(5, to="batch.csv"),
        lambda: project.watch(5),
        lambda: project.simulate("all.csv", "all.csv"),
    ):
        with pytest.raises(UsageError, match="'mine' is for 'qa', not 'classification'"):
            call()
    assert project.status().rounds == 0 and not (project.folder / "simulation").exists()


def test_an_empty_answer_is_a_label_and_votes_and_merges_go_part_by_part(more_tasks):
    rows = [("1", "a; b", "x"), ("1", "b; c", "y"), ("1", "a; c", "z"), ("2", "(none)", "x"), ("3", "", "x")]
    rows += [("4", "a", "x"), ("4", "(none)", "y"), ("4", "(none)", "z")]
    frame = pd.DataFrame(rows, columns=["id", "topics", "annotator"])
    frame.assign(text="text " + frame["id"]).to_csv("votes.csv", index=False)
    project = Project("project")
    project.init("votes.csv", task="topics", test_size=0)
    assert project.export()["topics"].tolist() == ["a; b; c", "(none)", "(none)"]
    assert (project.status().train_labels, project.status().unlabeled) == (3, 1)
    project.merge_classes("a", into="b")
    assert project.export()["topics"].tolist() == ["b; c", "(none)", "(none)"]
    Path("mend.csv").write_text("id,topics\n1,(none)\n2,c\n")
    project.add("mend.csv")
    assert project.export()["topics"].tolist() == ["(none)", "c", "(none)"]
