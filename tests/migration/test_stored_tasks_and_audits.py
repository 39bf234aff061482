"""Stored projects of the other tasks, and stored suggestions, audits and screening, open whole."""

import json
import tarfile
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from alloop import Predictor, Project
from tests.support.paths import FIXTURES

NAMES = ["multilabel", "ner", "pairs", "questions", "encoded", "audited", "rare", "screening"]


@pytest.fixture
def unpack():
    def run(name):
        with tarfile.open(FIXTURES / "format-1-tasks.tar.xz") as archive:
            archive.extractall(
                members=(m for m in archive if m.name.startswith((name, "encoder"))), filter="data"
            )
        return Project(name), json.loads(Path(f"{name}.json").read_text())

    return run


def records(rows):
    return json.loads(rows.to_json(orient="records"))


def assert_same_predictions(rows, stored):
    assert [row["prediction"] for row in records(rows)] == [row["prediction"] for row in stored]
    for column in ("confidence", "uncertainty"):
        assert list(rows[column]) == pytest.approx([row[column] for row in stored], abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_project_and_its_exported_model_open_whole_and_go_on(unpack, name):
    project, stored = unpack(name)
    status = asdict(project.status())
    assert status.items() >= stored["status"].items()
    assert status["metrics"] == stored["metrics"]
    for source, as_stored in zip(status["sources"], stored["sources"], strict=True):
        assert source.items() >= as_stored.items()
    for field in ("found", "read", "progress") if stored["screening"] else ():
        assert status["screening"][field] == stored["screening"][field]
    if stored["screening"]:  # The release's bound held for one look, and one for every look has to be lower.
        bound, released = status["screening"]["recall"], stored["screening"]["recall"]
        assert bound is None if released is None else 0 < bound < released
    rows = json.loads(stored["export"])
    assert records(project.export()[list(rows[0])]) == rows
    assert_same_predictions(project.predict(f"{name}-new.csv"), stored["predictions"])
    alone = Predictor(f"{name}-model").predict(pd.read_csv(f"{name}-new.csv"))
    assert_same_predictions(alone, stored["predictions"])

    assert project.retrain().labels == stored["status"]["train_labels"]
    assert project.acquire(3, to="next.csv").round == stored["status"]["rounds"] + 1


def test_stored_audits_certify_what_they_did(unpack):
    project, stored = unpack("audited")
    assert records(project.export(finished=True)) == json.loads(stored["finished"])
    assert [(each.of, each.wrong) for each in project.status().audits] == [("file", None), ("pool", None)]
    for route in stored["routes"]:
        said = project.route(route["file"], **route["options"]).attrs
        assert route["said"]["certified"] and said.items() >= route["said"].items()
        assert said["audits"][0]["wrong"] is not None
    project.retrain()
    assert None not in [each.wrong for each in project.status().audits]


def test_a_stored_routing_says_nothing_of_a_class_that_came_after_it(unpack):
    project, stored = unpack("multilabel")
    rows = project.export(finished=True)
    assert list(rows["labels"]) == [row["labels"] for row in json.loads(stored["finished"])]
    columns = project.export(finished=True, layout="columns")
    assert "model" in set(columns["labeled_by"]) and columns["parking"].isna().all()
