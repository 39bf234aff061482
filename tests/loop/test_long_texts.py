"""The commands on long texts whose classes rest on a passage. All texts are synthetic."""

from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Predictor
from alloop.annotation.files import FileChannel
from tests.support.helpers import configure, fill_in, said
from tests.support.long_texts import one_class_each

ROWS = one_class_each(150, sentences=25)
TRUTH = ROWS.set_index("id")


@pytest.fixture
def project(make_project):
    rows = ROWS.drop(columns="planted").assign(label=ROWS["label"].where(ROWS.index < 45))
    project = make_project(rows, test_size=12)
    project.retrain()
    return project


def planted_share(rows):
    """The share of the rows whose `passage` is their planted sentence, or blank if they have none."""
    return (rows["passage"].str.strip(".") == rows["id"].map(TRUTH["planted"].str.join(""))).mean()


def test_predictions_quote_their_passage(project):
    new = ROWS[100:][["id", "text"]].assign(passage="mine")
    predicted = project.predict(new, out="predicted.csv", probabilities=True)
    assert [*predicted.columns[-4:]] == ["p_none", "passage", "text", "user_passage"]
    assert planted_share(predicted) > 0.9
    assert planted_share(project.route(human_share=0.3)) > 0.9
    project.export_model("model")
    alone = Predictor("model").predict(new)
    assert alone[["prediction", "passage"]].equals(predicted[["prediction", "passage"]])

    project.add("predicted.csv")
    assert "passage" not in project.export().columns


def test_retrain_and_status_name_the_classes_that_rest_on_a_passage(project):
    assert "one passage of a text decides 'a', 'b'" in project.retrain()._repr_html_().replace("&#x27;", "'")
    project.merge_classes("a", "b", into="both")
    assert project.status().passage_classes == ["both"]


def test_a_batch_quotes_a_passage_only_beside_a_suggestion(project, monkeypatch):
    def cut_off(*_, **__):
        raise AlloopError("The disk is full.")

    with monkeypatch.context() as patch, pytest.raises(AlloopError):
        patch.setattr(FileChannel, "send", cut_off)
        project.acquire(40, to="batch.csv")
    project.acquire(40, to="batch.csv")
    batch = fill_in("batch.csv", TRUTH["label"], annotator="Ann")
    stored = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")
    offered = batch["suggestion"] != ""
    assert (stored["arm"] == "test").any() and not offered[stored["arm"] == "test"].any()
    assert (batch["passage"][~offered] == "").all() and planted_share(batch[offered]) > 0.8
    assert [*batch.columns[-3:]] == ["passage", "suggestion", "label"]
    assert project.pull("batch.csv").new == 40

    configure(project, "annotation", excluded=["Ann"])
    project.acquire(10, to="again.csv")
    project.route(target_accuracy=0.8, audit=True, to="audit.csv")
    assert not any("passage" in pd.read_csv(name) for name in ("again.csv", "audit.csv"))


def test_suggestions_are_weighed_against_the_model_of_passages(project):
    """A source that is right in two of three cases would overrule the model of whole texts."""
    answers = ROWS["label"].where(ROWS.index % 9 > 2, ROWS["label"].shift(-1))
    project.add(ROWS[["id"]].assign(label=answers).dropna(), suggestions="rule")
    project.retrain()
    predicted = project.predict()
    assert (predicted["prediction"] == predicted["id"].map(TRUTH["label"])).mean() > 0.9
    assert planted_share(predicted) > 0.9


def test_max_windows_limits_a_model_until_it_is_deleted_and_the_model_retrained(project):
    late = pd.DataFrame({"text": ["so it goes. " * 2000 + "courier parcel tracking."]})
    settings = Path(project.folder, "alloop.toml").read_text()
    configure(project, "model", max_windows=2)
    project.retrain()
    Path(project.folder, "alloop.toml").write_text(settings)
    cut = project.predict(late)
    assert cut["prediction"][0] == "none" and "delete `max_windows`" in " ".join(cut.attrs["notes"])
    assert "max_windows" not in said(project.retrain())
    assert project.predict(late)["prediction"][0] == "b"


def test_search_finds_a_passage_by_its_meaning(make_project):
    garden, money = "The roses by the old wall were in bloom. " * 38, "We talked about prices all day. " * 55
    rows = pd.DataFrame({"id": [*"abc"], "text": [money, garden + "A thief took my wallet.", garden]})
    project = make_project(rows, encoder="auto", labels=["yes", "no"], test_size=0)
    best, *others = project.search("stolen purse", k=3).items
    assert best.id == "b" and best.score > max(each.score for each in others) + 0.25
