"""Ordinary files are read as people save them, and what alloop writes reads back."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.files.read import Input, read_table
from alloop.files.write import write_table

CLEAN = [("007", "café, s'il vous plaît", "NA"), ("8", 'two\nlines and "quotes"', "1")]
BODY = '007,"café, s\'il vous plaît",NA\n8,"two\nlines and ""quotes""",1\n'
JSON_LINES = "".join(json.dumps(dict(zip(["id", "text", "label"], row, strict=True))) + "\n" for row in CLEAN)


def load(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    project = Project("project")
    project.init(name, **options)
    return list(project.export()[["id", "text", "label"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", "id,text,label\n" + BODY),
        ("mark.CSV", "\ufeffid,text,label\n" + BODY),
        ("header.csv", " ID , Text,LABEL \n" + BODY),
        ("title.csv", "Messages, March\n\nid,text,label\n" + BODY + ",,\n\n"),
        ("trailing.csv", "id,text,label,\n" + BODY.replace("NA\n", "NA,\n")),
        ("joined.csv", "id,text,label\n" + BODY.replace("NA\n", "NA\nid,text,label\n")),
        ("spaces.csv", "id, text, label\n" + BODY.replace("007,", " 007 , ").replace("NA", " NA ")),
        (
            "semicolon.csv",
            'sep=;\nid;text;label\n007;café, s\'il vous plaît;NA\n8;"two\nlines and ""quotes""";1',
        ),
        (
            "tabs.tsv",
            'id\ttext\tlabel\r\n007\tcafé, s\'il vous plaît\tNA\r\n8\t"two\nlines and ""quotes"""\t1',
        ),
        ("lines.jsonl", JSON_LINES),
        ("windows.jsonl", "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n")),
        ("numbers.jsonl", JSON_LINES.replace('"8"', "8").replace('"1"', "1.0")),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert load(tmp_path, name, content) == CLEAN


def test_another_encoding(tmp_path):
    content = ("id,text,label\n" + BODY).encode("cp1252")
    with pytest.raises(AlloopError, match="--encoding"):
        load(tmp_path, "old.csv", content)
    assert load(tmp_path, "old.csv", content, encoding="cp1252") == CLEAN


def test_tsv_without_quoting_keeps_its_quotation_marks(tmp_path):
    rows = load(tmp_path, "raw.tsv", 'id\ttext\tlabel\n1\t"Hi" she said\ta\n2\t5" nail\tb\n')
    assert [text for _, text, _ in rows] == ['"Hi" she said', '5" nail']


def test_half_a_surrogate_pair_is_replaced(tmp_path):
    assert load(tmp_path, "cut.jsonl", '{"id": "a", "text": "x\\ud83d", "label": "b"}') == [
        ("a", "x\ufffd", "b")
    ]


def test_whole_number_labels_with_gaps_stay_whole(make_project):
    project = make_project(pd.DataFrame({"text": ["a", "b", "c"], "label": [1, None, 2]}))
    assert project.status().classes == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,x\n", r"no column 'text'.*'id', 'body'.*--text-column"),
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n", "pool would be empty"),
        ("a.csv", "id,text\n1, \n", "pool would be empty"),
        ("a.csv", "text\nyes, please\n", "row 2 has 2 cells"),
        ("a.csv", 'text\nfine\n"never closed\nmore\n', "row 3: a quotation mark"),
        ("a.csv", "text,text\na,b\n", "two columns named"),
        ("a.csv", "id,text\n1,a\n1,b\n", "row 3: the id '1' already belongs to another text"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '"just text"\n', "line 1 should be an object"),
        ("a.jsonl", '{"text": "a", "label": ["x", "y"]}\n', "holds lists"),
        ("a.parquet", "not parquet", "not a readable Parquet"),
        ("a.docx", "x", "cannot read"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_made(tmp_path, name, content, message):
    with pytest.raises(AlloopError, match=message):
        load(tmp_path, name, content)
    assert not (tmp_path / "project").exists()


def test_formulas_are_written_as_text(tmp_path):
    write_table(pa.table({"=a": ["=1+1", "@x", "-2+3", "-2", "ok"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").split() == [
        "'=a",
        "'=1+1",
        "'@x",
        "'-2+3",
        "-2",
        "ok",
    ]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
@given(texts=st.lists(st.text("a =+-@'\",;\t\r\n1é\u2028😀", max_size=6), min_size=1, max_size=5))
def test_what_is_written_reads_back_unchanged(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("file") / f"out{suffix}"
    write_table(pa.table({"id": ["x"] * len(texts), "text": texts, "picked_by": texts}), path)
    assert read_table(Input(path), ["id", "text"]).strings("text") == texts
