"""`predict` and `route` keep the text and the user's other columns, and their output can come back safely."""

from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from alloop import AlloopError, Project
from alloop.files.read import Input, read_table
from alloop.tasks import task_class
from tests.support.campaign import QUICK_ENCODERS, synthetic_rows, task_options
from tests.support.helpers import configure, said

OURS = ["id", "prediction", "confidence", "uncertainty"]


@pytest.fixture(scope="module")
def tickets(messages):
    rows = messages[:90].rename(columns={"id": "ticket", "text": "body", "label": "topic"})
    return rows.assign(zip="00501", day=date(2024, 2, 1), memo="=1+1", route="north", suggestion="call")


@pytest.fixture
def project(make_project, tickets, uncalibrated):
    rows = tickets[:70].assign(topic=tickets["topic"][:50])
    project = make_project(rows, id_column="ticket", text_column="body", label_column="topic", test_size=0)
    project.retrain()
    return project


def test_every_format_keeps_the_columns_and_comes_back_as_suggestions_but_never_as_labels(project, tickets):
    new = tickets[70:].assign(prediction="mine", count=pd.array([2**60 + 1, None] * 10, "Int64"))
    new.loc[70, "body"] = "=SUM(A1) is on my bill"
    new.to_parquet("new.parquet", index=False)
    expected = project.predict("new.parquet")
    theirs = ["text", "user_topic", "zip", "day", "memo", "route", "suggestion", "user_prediction", "count"]
    assert list(expected) == [*OURS, *theirs]
    cells = [new["body"][70], new["topic"][70], "00501", "2024-02-01", "=1+1", "north", "call", "mine"]

    for ending in ("csv", "tsv", "xlsx", "json", "jsonl", "parquet"):
        project.predict("new.parquet", out=(out := project.folder.parent / f"out.{ending}"))
        table = read_table(Input(out), ["id"])
        assert [table.strings(name)[0] for name in theirs] == [*cells, str(2**60 + 1)]
        assert project.predict(out)[OURS].equals(expected[OURS])
    assert pd.read_csv("out.csv")["memo"][0] == "'=1+1"
    assert pq.read_schema("out.parquet").types[-6::5] == [pa.date32(), pa.int64()]
    project.predict("new.parquet", out="out.csv")  # The user's column `suggestion` does not make it a batch.

    added = project.add("out.csv")
    assert (added.items, added.labels) == (20, 0)
    assert "not taken as labels" in said(added)
    with pytest.raises(AlloopError, match="no column 'label'"):
        project.pull("out.csv")
    assert project.add("out.xlsx", suggestions="earlier").suggestions == 20
    assert (project.status().items, project.status().train_labels) == (90, 50)
    assert Project("again").init("out.csv", encoder="ngram").labels == 0


def test_the_pools_output_has_its_columns_and_takes_peoples_labels(project, tickets):
    routed = project.route(human_share=0.5, out="routed.csv")
    assert list(routed) == [*OURS, "route", "text", "zip", "day", "memo", "user_route", "suggestion"]
    assert (
        routed[["id", "text"]].to_numpy().tolist() == tickets[50:70][["ticket", "body"]].to_numpy().tolist()
    )
    assert routed["day"][0] == date(2024, 2, 1)

    added = project.add(routed.assign(topic=["billing"] * 3 + [None] * 17))
    assert (added.rows, added.labels) == (0, 3)
    assert project.add("routed.csv", suggestions="earlier").suggestions == 20
    for column in ("route", "prediction"):
        configure(project, "data", label_column=column)
        with pytest.raises(AlloopError, match=f"its column '{column}' is the model's"):
            project.add("routed.csv")


def test_a_data_frame_keeps_its_index_and_its_dtypes(project, tickets):
    new = tickets[70:72][["body"]].set_axis(pd.Index([5, 5], name="line"))
    new = new.assign(text=[1, "a"], kind=pd.Categorical(["b", "a"]), Confidence=pd.array([1, None], "Int8"))
    predicted = project.predict(new, out="out.csv")
    assert list(predicted) == [*OURS, "text", "user_text", "kind", "user_Confidence"]
    pd.testing.assert_frame_equal(predicted.iloc[:, 4:].set_axis(new.columns, axis=1), new)
    assert pd.read_csv("out.csv")["line"].tolist() == [5, 5]


def test_a_text_that_is_too_long_for_a_workbook_does_not_stop_the_predictions(project):
    predicted = project.predict(pd.DataFrame({"body": ["my bill " * 5000], "zip": "00501"}), out="out.xlsx")
    assert read_table(Input(project.folder.parent / "out.xlsx"), ["id"]).columns.column_names == [
        *OURS,
        "zip",
    ]
    assert "Left 'text' out of out.xlsx" in " ".join(predicted.attrs["notes"])
    assert "text" in predicted


@pytest.mark.parametrize("task", ["pairs", "multilabel", "ner", "qa", "questions"])
def test_every_tasks_output_has_its_content_and_brings_no_label_back(make_project, uncalibrated, task):
    kind = task_class(task)
    rows = synthetic_rows(task)[:30].assign(tags="urgent")
    project = make_project(rows[:20], **task_options(task), test_size=0, encoder=QUICK_ENCODERS[task])
    configure(project, "training", epochs=1)
    configure(project, "model", samples=2, hidden_size=8)
    project.retrain()
    project.predict(rows[20:], out="out.json")
    written = pd.read_json("out.json")
    cells = [
        name + ending for name in task_options(task).get("questions", ()) for ending in ("", "_confidence")
    ]
    first = [*OURS, *cells, *kind.content_columns]
    assert list(written)[: len(first)] == first
    assert written["tags"].tolist() == ["urgent"] * 10
    assert project.add("out.json").labels == 0
    assert project.add("out.json", suggestions="earlier").suggestions == written["id"].nunique()
