"""Projects as format 1 stored them. Every later version must open them whole."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from alloop import Predictor, Project
from tests.support.helpers import fill_in
from tests.support.paths import FIXTURES


@pytest.fixture(autouse=True)
def unpacked(isolated):
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")


def expected(name):
    return json.loads(Path(f"{name}.json").read_text())


def assert_same_predictions(rows, name):
    stored = expected(name)["predictions"]
    assert list(rows["prediction"]) == stored["prediction"]
    assert list(rows["uncertainty"]) == pytest.approx(stored["uncertainty"], abs=1e-3)


@pytest.mark.parametrize("name", ["campaign", "cnn", "qa"])
def test_a_stored_project_opens_whole(name):
    project, stored = Project(name), expected(name)
    assert vars(project.status()).items() >= stored["status"].items()
    rows = json.loads(stored["export"])
    exported = project.export(finished=name == "campaign")[list(rows[0])]
    assert json.loads(exported.to_json(orient="records")) == rows
    assert_same_predictions(project.predict(f"{name}-new.parquet"), name)


def test_a_stored_campaign_goes_on():
    project = Project("campaign")
    batch = fill_in("open.csv", lambda _: "billing")
    assert project.pull("open.csv").new == len(batch) > 0
    assert project.retrain().labels > expected("campaign")["status"]["train_labels"]
    assert project.acquire(5, to="next.csv").round == expected("campaign")["status"]["rounds"] + 1


def test_an_exported_model_loads():
    assert_same_predictions(
        Predictor("exported").predict(pd.read_parquet("campaign-new.parquet")), "campaign"
    )
