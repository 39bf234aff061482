"""Classes as numbers, and several labels in the shapes that other programs give them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from alloop import AlloopError, Project
from alloop.files.nested import unpacked
from alloop.files.read import Input, read_table
from alloop.loop.intake.add import open_files
from alloop.loop.intake.user_files import with_labels
from alloop.notes import collecting, told
from alloop.settings import Settings
from alloop.tasks import task_class
from tests.support.paths import INPUTS

TRAIN, OTHER_ORDER = INPUTS / "classlabel-train.parquet", INPUTS / "classlabel-other-order.parquet"
CLASSES = ["billing", "delivery", "urgent"]


def read(*files, task="multilabel", labels=()):
    """Each row's label as it is shown, and the notes."""
    reader = task_class(task)(Settings().changed({"task": task, "labels": list(labels)}), {})
    named = [Input.of(pd.DataFrame(each)) if isinstance(each, dict) else Input(Path(each)) for each in files]
    with collecting():
        values = pd.concat(with_labels(file, reader) for file in open_files(named, reader)[0])["value"]
        return [None if pd.isna(value) else reader.labels.display(value, {}) for value in values], told()


def save(path, columns, **features):
    described = json.dumps({"info": {"features": features}})
    pq.write_table(pa.table(columns).replace_schema_metadata({"huggingface": described}), path)
    return path


def last_two(project):
    rows = project.export().set_index("text")
    return rows.loc[pd.read_parquet(OTHER_ORDER)["text"], "label"].tolist()


def test_each_file_is_read_by_its_own_names_for_the_classes():
    project = Project("project")
    added = project.init(TRAIN, encoder="ngram", test_size=0)
    assert (
        project.status().classes == CLASSES[:2]
        and added.labels == (pd.read_parquet(TRAIN)["label"] >= 0).sum()
    )
    project.add(OTHER_ORDER)
    assert last_two(project) == ["delivery", "billing"]
    Path("plain.csv").write_text("text,label\nIt never came,1\n")
    project.add("plain.csv")
    assert project.export()["label"].iloc[-1] == "delivery"

    for task in ("classification", "multilabel"):
        assert read(TRAIN, OTHER_ORDER, task=task, labels=CLASSES[:2])[0][-2:] == ["delivery", "billing"]
        assert read(TRAIN, OTHER_ORDER, task=task, labels=["0", "1"])[0][-2:] == ["1", "0"]
    assert read("plain.csv", TRAIN, task="classification")[0][0] == "delivery"

    stars = save("stars.parquet", {"text": ["a", "b"], "label": [0, 1]}, label={"names": ["1", "2"]})
    assert read(stars, task="classification")[0] == ["1", "2"]
    assert read(stars, task="classification", labels=["0", "1"])[0] == ["0", "1"]

    Path("parts.parquet").mkdir()
    for path in (TRAIN, OTHER_ORDER):
        shutil.copy(path, "parts.parquet")
    with pytest.raises(AlloopError, match="number their classes differently"):
        read("parts.parquet")


def test_a_project_whose_classes_are_numbers():
    """An earlier release ignored the names, as this one does for a file that has none."""
    pd.read_parquet(TRAIN).to_parquet("train.parquet")
    for name in ("kept", "lost"):
        Project(name).init("train.parquet", encoder="ngram", test_size=0)
    shutil.copy(TRAIN, "train.parquet")
    Project("kept").add(OTHER_ORDER)
    assert last_two(Project("kept")) == ["1", "0"]

    Path("train.parquet").unlink()
    project = Project("lost")
    with pytest.raises(AlloopError, match=r"nothing says which is which.*classes rename"):
        project.add(OTHER_ORDER)
    project.rename_class("0", "billing")
    project.rename_class("1", "delivery")
    project.add(OTHER_ORDER)
    assert last_two(project) == ["delivery", "billing"]


def test_a_split_that_is_numbered_is_held_out():
    columns = {"text": ["a", "b", "c"], "label": ["x", "y", "x"], "split": [0, 0, 1]}
    project = Project("project")
    project.init(save("a.parquet", columns, split={"names": ["train", "test"]}), encoder="ngram")
    assert project.export()["split"].tolist() == ["train", "train", "test"]


@pytest.mark.parametrize(
    "values",
    [["it's", "b c", 'a "b"', "1 2", "\\"], ["word"] * 40, [1, -2, 30], [{"end": 1}, {"end": 2}], []],
)
def test_lists_that_pandas_wrote_into_a_csv_file(values):
    pd.DataFrame({"list": [values], "array": [np.array(values)]}).to_csv("a.csv", index=False)
    table = read_table(Input(Path("a.csv")), ["list", "array"])
    assert [unpacked(table.strings(name)[0]) for name in ("list", "array")] == [values, values]


def test_several_labels_as_a_tuple_or_on_lines():
    both = ["('billing', 'urgent')", "(billing, urgent)", "{billing,urgent}", 'c("billing", "urgent")']
    both += ["billing\nurgent", "billing;\r\nurgent\r\n", "- billing\n- urgent", "billing, urgent\n"]
    cells = [*both, "('urgent',)", "()", "set()", "character(0)", "(none)"]
    expected = ["billing; urgent"] * len(both) + ["urgent"] + ["(none)"] * 4
    for labels in ([], CLASSES):
        assert read({"text": "a", "labels": cells}, labels=labels)[0] == expected
    cells = ["('billing',)", "urgent", "('billing', 'urgent')", "billing\nurgent", "(1)"]
    assert read({"text": "a", "label": cells}, task="classification")[0] == [
        "billing",
        "urgent",
        None,
        None,
        "(1)",
    ]


@pytest.mark.parametrize("labels", [[], CLASSES])
def test_the_columns_of_the_classes_count_beside_one_that_names_none(labels):
    expected = ["billing", "delivery; urgent", "billing; urgent", "delivery"]
    assert read(INPUTS / "multi-hot-beside-columns.jsonl", labels=labels)[0] == expected
    columns = (
        pd.read_json(INPUTS / "multi-hot-beside-columns.jsonl", lines=True)
        .drop(columns="labels")
        .to_dict("list")
    )
    for blank in ("", None, "[]"):
        assert read(columns | {"label": blank}, labels=labels)[0] == expected
    values, notes = read(columns | {"label": ["billing", "", "", ""]}, labels=CLASSES)
    assert values == ["billing", None, None, None] and "Took 3 rows with nothing in 'label'" in notes[0]


def test_lists_of_0s_and_1s_are_no_classes():
    listed = {"text": ["a", "b"], "labels": [[1, 0, 1], [0, 1, 0]]}
    files = [
        INPUTS / "multi-hot-two.jsonl",
        listed | {"vip": [0, 1], "new": [1, 0]},  # whose 0/1 columns are about something else
        save("named.parquet", listed, labels={"feature": {"names": CLASSES}}),
        *({"text": "a", "labels": [cell]} for cell in ("1 0 0", "1,0", "[1. 0.]", "[True, False]")),
    ]
    for file in files:
        with pytest.raises(AlloopError, match="does not name its classes"):
            read(file)
    assert read({"text": "a", "labels": [[0, 1], [1], [2]]})[0] == ["0; 1", "1", "2"]
