"""Encodings, stray quotation marks and apostrophes, sheets, and other columns of any type or number."""

import json
import uuid
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from alloop import AlloopError, Project
from alloop.files.read import Input, read_table
from alloop.loop.simulation.oracle import Oracle
from alloop.notes import collecting, told
from alloop.settings import Settings
from alloop.store import pool
from tests.support.paths import INPUTS


def save(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def texts(path):
    with collecting():
        table = read_table(Input(path), ["id", "text", "label"])
        return table.strings("text"), " ".join(told())


def test_an_encoding_holds_for_one_command():
    project = Project("project")
    project.init(INPUTS / "encoding-first-cp1252.csv", encoding="cp1252", encoder="ngram", test_size=0)
    project.add(INPUTS / "encoding-second-utf8.csv")
    third = save("third.csv", "text\nÇa a été réglé\n", "cp1252")
    with pytest.raises(AlloopError, match=r"not in utf-8.*--encoding cp1252"):
        project.add(third)
    project.add(third, encoding="cp1252")
    project.acquire(1, to="batch.csv", control=1)
    pd.read_csv("batch.csv").assign(label="facturation").to_csv("batch.csv", index=False)
    project.pull("batch.csv")
    found = project.export()["text"].tolist()
    assert found[::2] == ["Le colis est arrivé abîmé", "Le délai de livraison est dépassé", "Ça a été réglé"]


def test_a_rehearsal_reads_its_files_in_the_encoding_named():
    path = save("a.csv", "text,label\n" + "".join(f"café {n},{n % 2}\n" for n in range(20)), "cp1252")
    assert Oracle.read(Settings().changed({"data.encoding": "cp1252"}), path).pool["text"][0] == "café 0"


@pytest.mark.parametrize(
    "rows",
    [
        ['1\t"Hi there\ta', "2\tplain\tb", '3\tsize 5"\tc'],
        ['1\t"Hi there\ta', "2\tunlabeled", '3\tsize 5"\tc'],
        ['1\t"\ta', '2\t"\tb'],
        ['1\tHi\t"a', '2\tsize 5"\tc'],
        ['1\t"Hi there\ta', '2\tsize 5"\tc', '3\t"So" he said'],
    ],
)
def test_lone_quotation_marks_in_a_tsv_lose_no_row(rows):
    found, _ = texts(save("a.tsv", "\n".join(["id\ttext\tlabel", *rows])))
    assert found == [row.split("\t")[1] for row in rows]


@pytest.mark.parametrize("text", ["two\nlines", "code:\n\tone\n\ttwo", "a\tb\nc"])
def test_a_quoted_cell_of_a_tsv_keeps_its_lines(text):
    pd.DataFrame({"id": [1], "text": [text]}).to_csv("a.tsv", sep="\t", index=False)
    assert texts(Path("a.tsv"))[0] == [text]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.tsv", 'text\n"one\ntwo\nthree"\n'), ("a.csv", 'id,text,label\n1,"a,x\n2,b,y\n3,c",z\n')],
)
def test_a_cell_that_may_be_several_rows_is_pointed_out(name, content):
    assert "row 2 has a quoted cell that runs over 3 lines" in texts(save(name, content))[1]


@pytest.mark.parametrize("content", ['"id"\t"text"\n"1"\t"a\n2\tb"\n', 'id\ttext\n1\t"a\n2\tb"\n3\t"c\nd"\n'])
def test_a_tsv_from_a_program_that_quotes_is_read_as_quoted(content):
    found, notes = texts(save("a.tsv", content))
    assert found[0] == "a\n2\tb"
    assert "runs over 2 lines" in notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_apostrophe_in_anothers_file_is_text(encoding):
    cells = ["'@home' she said", "'-ish", "'=", "''+"]
    assert texts(save("a.csv", "\r\n".join(["text", *cells]), encoding))[0] == cells


def test_own_files_lose_their_apostrophes_whichever_columns_are_left():
    rows = {"id": ["-a", "b", "c"], "text": ["@ann hi", "'@bo hi", "=c"], "label": ["+ve", "-ve", ""]}
    pd.DataFrame(rows).to_csv("mine.csv", index=False)
    project = Project("project")
    project.init("mine.csv", encoder="ngram", test_size=0)
    project.export("out.csv")
    exported = pd.read_csv("out.csv")
    exported[["id", "text", "label"]].assign(label="'-ve").to_csv("cut.csv", index=False)
    exported[["text"]].to_csv("texts.csv", index=False)
    assert project.add("out.csv", "mine.csv").rows == project.add("cut.csv").rows == 0
    assert project.add("texts.csv").items == 0
    project.acquire(1, to="batch.csv", control=1)
    pd.read_csv("batch.csv")[["id", "text"]].assign(label="'+ve").to_csv("batch.csv", index=False)
    project.pull("batch.csv")
    assert dict(project.export()[["text", "label"]].to_numpy()) == {
        "@ann hi": "-ve",
        "'@bo hi": "-ve",
        "=c": "+ve",
    }


def with_extra(name, **columns):
    pq.write_table(pa.table({"text": [name], "label": ["x"], **columns}), f"{name}.parquet")
    return f"{name}.parquet"


def test_other_columns_whose_types_clash_lose_nothing():
    code = uuid.UUID(int=2**127 + 255)
    project = Project("project")
    first = with_extra("a", raw=[b"\xff"], code=pa.array([code.bytes], pa.uuid()), n=[1], m=[[1]])
    project.init(first, with_extra("b", raw=["é"], code=[7], n=["one"], m=["x"], m_=["y"]), encoder="ngram")
    for suffix in ("csv", "xlsx", "jsonl", "parquet"):
        project.export(f"out.{suffix}")
    one, two = pq.read_table("out.parquet").to_pylist()
    assert [one[name] for name in ("raw", "code", "n", "m")] == [b"\xff", code, "1", [1]]
    assert [two[name] for name in ("raw_", "code_", "n", "m__", "m_")] == ["é", 7, "one", "x", "y"]


def test_a_project_that_stored_bytes_as_text_exports(monkeypatch):
    project = Project("project")
    with monkeypatch.context() as first_release:
        first_release.setattr(pool, "_has_text_form", lambda kind: True)
        project.init(with_extra("a", raw=[b"a\xff"]), with_extra("b", raw=["é"]), encoder="ngram")
    assert project.export()["raw"].tolist() == ["a\\xff", "é"]


def test_the_pool_is_opened_no_more_often_for_more_columns(monkeypatch):
    opened, opening = [], pool.opening
    monkeypatch.setattr(pool, "opening", lambda path: opened.append(path) or opening(path))
    counts = []
    for width in (1, 40):
        project = Project(f"project-{width}")
        project.init(with_extra("a", **{f"c{n}": [n] for n in range(width)}), encoder="ngram")
        opened.clear()
        assert project.export()[f"c{width - 1}"].tolist() == [width - 1]
        counts.append(len(opened))
    assert counts[0] == counts[1]


def test_a_field_with_new_keys_in_every_row_is_kept_as_json():
    same = {f"k{n}": n for n in range(150)}
    records = [{"text": "a", "counts": {"of": [{f"w{n}": 1}]}, "same": same} for n in range(150)]
    with collecting() as notes:
        table = read_table(Input(save("a.json", json.dumps(records))), [])
    assert list(map(json.loads, table.values("counts"))) == [record["counts"] for record in records]
    assert table.values("same")[0] == same
    assert "'counts'" in str(notes[0])


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)


def test_every_command_takes_a_sheet(cli):
    def sheet(name, size):
        return [
            ["text", "label"],
            *([f"{name} {['apple', 'brick'][n % 2]} {n}", "ab"[n % 2]] for n in range(size)),
        ]

    workbook("a.xlsx", Train=sheet("one", 14), Test=sheet("two", 10), New=[["text"], ["an apple"]])
    assert "`--sheet`" in cli("init", "a.xlsx", code=1).stderr
    cli("init", "a.xlsx", "--test", "a.xlsx", "--sheet", "train", "--sheet", "Test", "--encoder", "ngram")
    assert (Project().status().train_labels, Project().status().test_labels) == (14, 10)
    assert cli("add", "a.xlsx", "--sheet", "New", "--json").json["rows"] == 1
    Project().retrain()
    assert cli("predict", "a.xlsx", "--sheet", "Test", "--out", "p.csv", "--json").json["rows"] == 10
    cli("route", "a.xlsx", "--sheet", "Train", "--human-share", 0.5, "--out", "r.csv")
    assert len(pd.read_csv("r.csv")) == 14

    Project().acquire(1, to="batch.csv", control=1)
    [sent] = pd.read_csv("batch.csv")["id"]
    workbook("back.xlsx", Draft=[["id", "label"], [sent, "b"]], Final=[["id", "label"], [sent, "a"]])
    cli("pull", "--from", "back.xlsx", "--sheet", "Final")
    assert Project().export().set_index("id")["label"][sent] == "a"

    oracle = Oracle.read(Settings(), Path("a.xlsx"), Path("a.xlsx"), sheet=["Train", "Test"])
    assert (len(oracle.pool), len(oracle.test)) == (14, 10)
    for arguments, code, words in [
        (["simulate", "a.xlsx", "--test", "a.xlsx", "--sheet", "Old"], 1, "no sheet 'Old'"),
        (["demo", "--data", "a.xlsx", "--no-studio", "--sheet", "Old"], 1, "'Train', 'Test', 'New'"),
        (["add", "a.xlsx", "--sheet", "Sheet"], 1, "is empty"),
        (["add", "p.csv", "--sheet", "New"], 2, "none is being read"),
        (["add", "a.xlsx", "--sheet", "New", "--sheet", "Test"], 2, "name the file twice"),
        (["predict", "--out", "p.csv", "--sheet", "New"], 2, "Name the file too"),
    ]:
        assert words in cli(*arguments, code=code).stderr


def test_two_batches_in_one_workbook_are_both_added(make_project):
    project = make_project(pd.DataFrame({"text": list("abcd")}), labels=["x", "y"], test_size=0)
    with pd.ExcelWriter("back.xlsx") as book:
        for label in "xy":
            project.acquire(2, to=f"{label}.csv", control=1)
            pd.read_csv(f"{label}.csv").assign(label=label).to_excel(book, sheet_name=label, index=False)
    assert project.add("back.xlsx", "back.xlsx", sheet=["x", "y"]).labels == 4
    assert sorted(project.export()["label"]) == list("xxyy")


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ([0, 1], [False, True], ["false", "true"]),
        ([False, True], [0.0, 1.0], ["0", "1"]),
        (["No", "Yes"], [1, 1], ["1"]),
    ],
)
def test_yes_and_no_in_another_spelling_are_no_new_classes(first, second, names, make_project, stored):
    project = make_project(pd.DataFrame({"text": ["a", "b"], "label": first}), test_size=0)
    before, more = stored(project), pd.DataFrame({"text": ["c", "d"], "label": second})
    with pytest.raises(AlloopError, match=r"yes and no in two spellings.*classes add"):
        project.add(more)
    assert stored(project) == before
    project.add_classes(names)
    project.add(more)
    assert len(project.export()) == 4


@pytest.mark.parametrize(("first", "second"), [([0], [1]), ([0, 1, 2], [True]), ([0, 1], [2])])
def test_other_classes_join_those_of_yes_and_no(first, second, make_project):
    project = make_project(pd.DataFrame({"text": [f"t{n}" for n in first], "label": first}), test_size=0)
    project.add(pd.DataFrame({"text": ["more"], "label": second}))
    assert len(project.classes().classes) == len(first) + 1
