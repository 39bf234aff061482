"""In a pool that is nearly all one class, no score or advice misleads."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from alloop.cli import app
from alloop.evaluation.rare_classes import reason_to_go_on, score_hides, unpredicted
from alloop.results import Baseline
from alloop.settings import Settings
from alloop.store.schema import TrainedModel
from alloop.tasks.classification.task import Classification
from tests.support.helpers import fill_in


def needles(size=2000, share=0.01):
    """Synthetic texts whose rare class shows in nothing, so that no model can learn it."""
    words = np.random.default_rng(0).choice([f"w{n}" for n in range(200)], (size, 6))
    labels = np.where(np.arange(size) % round(1 / share) == 0, "fraud", "other")
    return pd.DataFrame({"id": [*map(str, range(size))], "text": [*map(" ".join, words)], "label": labels})


def test_a_model_that_never_finds_the_rare_class_is_not_praised(make_project):
    rows = needles()
    project = make_project(rows.drop(columns="label"), labels=["fraud", "other"], test_size=300)
    for k in (500, 250, 100):
        project.acquire(k, to="batch.csv")
        fill_in("batch.csv", dict(zip(rows["id"], rows["label"], strict=True)))
        project.pull("batch.csv")
    trained = project.retrain()
    assert list(trained.metrics) == ["macro_f1", "accuracy"] and trained.metrics["accuracy"] > 0.97
    assert trained.baseline.answer == "other" and trained.baseline.metrics == pytest.approx(trained.metrics)
    assert trained.outlook.settled and not trained.outlook.stop
    assert "Do not stop" in trained.outlook.advice and "'fraud'" in trained.outlook.advice

    project.rename_class("other", "honest")
    said = CliRunner().invoke(app, ["-C", str(project.folder), "status"]).stdout
    assert "Always answering 'honest' scores macro F1 4" in said
    assert "Always answering" in Path(project.report().html).read_text()

    tested = project.export().query("split == 'test' and label == 'fraud'")
    notes = " ".join(project.route(target_accuracy=0.9).attrs["notes"])
    assert f"of 'fraud', {len(tested)} would be automatic, and the model misses {len(tested)} of" in notes
    assert len(tested) and "gives that class to 0 automatic items" in notes


def test_what_stands_in_the_way_of_stopping():
    task = Classification(Settings(), {"1": "a", "2": "b", "3": "c"})
    test = pd.DataFrame({"value": [*"111222"], "predicted": [*"112111"]})
    assert unpredicted(task, test, []) == ["2", "3"]  # the first is predicted, but never rightly
    assert unpredicted(task, test[:5], ["3"]) == []
    training = pd.DataFrame({"value": [*"123"] * 10})
    assert reason_to_go_on(task, task.classes.names, training, []) is None
    assert "does not find 'b'" in reason_to_go_on(task, task.classes.names, training, ["2"])
    assert "under 10 training labels of 'a'" in reason_to_go_on(task, task.classes.names, training[1:], [])


@pytest.mark.parametrize(("accuracy", "objects"), [(0.97, True), (0.99, False)])
def test_a_model_near_the_commonest_answer_is_no_place_to_stop(accuracy, objects):
    scores = {"metrics": {"accuracy": accuracy}, "baseline": Baseline("1", {"accuracy": 0.97})}
    model = TrainedModel(version=1, round=1, labels=99, labels_digest="", **scores)
    assert bool(score_hides(Classification(Settings(), {"1": "a", "2": "b"}), model)) == objects
