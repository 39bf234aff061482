"""Workbooks, folders, packed and plain files, the limits, and what alloop writes."""

import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.files import limits
from alloop.files.formats import workbook_writer
from alloop.files.read import Input, read_table
from alloop.files.write import write_table
from alloop.loop.intake.user_files import open_file, with_labels
from alloop.loop.simulation.oracle import Oracle
from alloop.notes import collecting, told
from alloop.settings import Settings
from alloop.tasks import task_class

HEADER = ["id", "text", "label"]
CLEAN = [("007", "café\nau lait", "NA"), ("8", "tea", "None"), ("9", "water", "1")]
CSV = 'id,text,label\n007,"café\nau lait",NA\n8,tea,None\n9,water,1\n'
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in CLEAN]


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


def edited(content, old, new):
    """A workbook with a change to its XML, for what Excel writes and openpyxl does not."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(result, "w", 8) as after:
        assert old in before.read("xl/worksheets/sheet1.xml")
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new))
    return result.getvalue()


def read(path, **data):
    """The id, text and label of each row, as every command reads them, and the notes."""
    task = task_class("classification")(Settings.model_validate({"data": data}), {})
    with collecting():
        rows, notes = (
            with_labels(open_file(Input(Path(path), task.settings.data.encoding), task), task),
            told(),
        )
    labels = [task.classes.names.get(value) for value in rows["value"]]
    return list(zip(rows["id"], rows["text"], labels, strict=True)), " ".join(notes)


SAME = {
    "book.XLSX": lambda: workbook(items=[[" ID", "Text ", "LABEL"], *CLEAN]),
    "titled.xlsx": lambda: workbook(items=[["March"], [], [None, *HEADER], *[[None, *r] for r in CLEAN]]),
    "wrong-size.xlsx": lambda: edited(workbook(items=[HEADER, *CLEAN]), b'ref="A1:C4"', b'ref="A1:A1"'),
    "array.json": lambda: json.dumps(RECORDS),
    "array.jsonl": lambda: json.dumps(RECORDS, indent=1),
    "packed.csv.gz": lambda: gzip.compress(CSV.encode()),
    "packed.jsonl.GZ": lambda: gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "packed.parquet.gz": lambda: gzip.compress(pd.DataFrame(RECORDS).to_parquet()),
    "hint.csv": lambda: "\ufeffsep=^\r\n" + CSV.replace(",", "^"),
    "excel.txt": lambda: CSV.replace(",", "\t"),
    "joined.csv": lambda: CSV.replace("8,", "\ufeffid,text,label\n8,"),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_rows(name):
    assert read(save(name, SAME[name]()))[0] == CLEAN


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_another_encoding_is_refused_until_it_is_named(name, encoding):
    # UTF-16 with nothing but ASCII in it is valid UTF-8 too.
    text = json.dumps(RECORDS, ensure_ascii=encoding != "cp1252") if name == "a.json" else CSV
    with pytest.raises(AlloopError, match="--encoding"):
        read(save(name, text.encode(encoding)))
    assert read(name, encoding=encoding)[0] == CLEAN


def test_alloops_own_csv_is_not_misread_when_another_encoding_is_named():
    write_table(pa.Table.from_pylist(RECORDS), Path("own.csv"))
    with pytest.raises(AlloopError, match="--encoding utf-8"):
        read("own.csv", encoding="cp1252")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_rows_left_out_are_counted_with_the_reason(name):
    grid = [["Title"], ["Subtitle"], HEADER, CLEAN[1], [], [" "], HEADER, ["10", "", "x"], CLEAN[2], []]
    content = workbook(items=grid) if name == "a.xlsx" else "\n".join(map(",".join, grid))
    rows, notes = read(save(name, content))
    assert rows == CLEAN[1:]
    for expected in [
        f"2 rows above the header. The first is {name}, row 1.",
        f"2 rows with nothing in any cell. The first is {name}, row 5.",
        f"1 row repeating the header. The first is {name}, row 7.",
        f"1 row with no text. The first is {name}, row 8.",
    ]:
        assert expected in notes


def test_a_sheets_cells_read_as_they_were_typed():
    typed = {
        "007": (7, "000"),
        "T-0042": (42, '"T-"0000'),
        "555-0100": (5550100, r"000\-0000"),
        "12345": (12345, "000"),
        "1200": (1200, "#,##0.00"),
        "1.5": (1.5, "General"),
        "7%": (0.07, "0%"),
        "TRUE": (True, "General"),
        "2024-02-01": (date(2024, 2, 1), "dd/mm/yyyy"),
        "2024-02-01 09:30:00": (datetime(2024, 2, 1, 9, 30), "m/d/yy h:mm"),
        "one\r\ntwo": ("one_x000D_\ntwo", "General"),
        "'=kept": ("'=kept", "@"),
    }

    def format_cells(book):
        for row, (_, number_format) in enumerate(typed.values(), 2):
            book["items"].cell(row, 1).number_format = number_format

    content = workbook(format_cells, items=[["text"], *([value] for value, _ in typed.values())])
    assert [text for _, text, _ in read(save("a.xlsx", content))[0]] == list(typed)


def test_a_formula_reads_as_its_saved_result():
    content = workbook(items=[[*HEADER, "sum"], ["a", "x", "=1+1", "=2+2"], ["b", "y", "#N/A"]])
    with pytest.raises(AlloopError, match="cell C2 is a formula that was saved without its result"):
        read(save("a.xlsx", content))
    rows, notes = read(save("a.xlsx", edited(content, b"<f>1+1</f><v></v>", b"<f>1+1</f><v>2</v>")))
    assert rows == [("a", "x", "2"), ("b", "y", None)]
    assert "1 cell with an error such as #N/A as empty. The first is a.xlsx, cell C3" in notes
    assert "1 cell with no saved result as empty. The first is a.xlsx, cell D2" in notes


def test_the_sheet_with_the_items_is_read_unless_several_could_be():
    sheets = {"about": [["Read me"]], "codes": [["id", "label"]], "blank": [], "March": [HEADER, *CLEAN]}
    rows, notes = read(save("a.xlsx", workbook(**sheets)))
    assert rows == CLEAN
    assert "Read the sheet 'March' of a.xlsx, and not 'about', 'codes'." in notes

    sheets["April"] = [["text"], ["more"]]
    with pytest.raises(AlloopError, match=r"several sheets.*'March', 'April'. Hide all but one"):
        read(save("a.xlsx", workbook(**sheets)))
    hidden = workbook(lambda book: setattr(book["April"], "sheet_state", "hidden"), **sheets)
    assert read(save("a.xlsx", hidden))[0] == CLEAN


def test_a_folder_has_a_subfolder_for_each_class():
    for name in ["NA/007.txt", "spam/007.txt", "spam/51060", "loose.txt"]:
        save(f"mail/{name}", f"\ufeffFrom {name}\r\n")
    for name in [".DS_Store", ".git/a/b.txt", "spam/._007.txt", "spam/a.png", "README.md", "spam/b.txt"]:
        save(f"mail/{name}", "")
    rows, notes = read("mail", text_column="body", label_column="topic")
    assert rows == [
        (name, f"From {name}", label)
        for name, label in [("NA/007.txt", "NA"), ("loose.txt", None)]
        + [(name, "spam") for name in ("spam/007.txt", "spam/51060")]
    ]
    assert "3 entries of mail (hidden)" in notes
    assert "1 entry of mail (not a text file): 'spam/a.png'" in notes
    assert "1 entry of mail (about the folder): 'README.md'" in notes
    assert "1 row with no text. The first is mail, file spam/b.txt" in notes
    assert {label for *_, label in read("mail", label_column="")[0]} == {None}

    save("mail/spam/old.txt", "café".encode("cp1252"))
    with pytest.raises(AlloopError, match=r"old\.txt is not in utf-8.*--encoding"):
        read("mail")
    save("mail/spam/2024/x.txt", "x")
    with pytest.raises(AlloopError, match="more than one folder down"):
        read("mail")


def test_a_folder_from_macos_has_the_same_ids_and_classes():
    save("menu/cafe\u0301/1.txt", "x")
    assert read("menu")[0] == [("café/1.txt", "x", "café")]


def test_plain_text_has_an_item_on_each_line():
    rows, notes = read(save("a.txt", 'yes, "please\r\n\r\ntext\r\n\r\nno;\tthanks\r\n'), text_column="body")
    assert [text for _, text, _ in rows] == ['yes, "please', "text", "no;\tthanks"]
    assert "each line was read as one text" in notes
    assert "2 empty lines" in notes


def test_every_command_reads_the_same_forms():
    for number in range(12):
        save(f"mail/{'ab'[number % 2]}/{number}.txt", f"{['apple', 'brick'][number % 2]} {number}")
    test = save("test.xlsx", workbook(items=[["Checked"], HEADER, ["t1", "an apple", "a"]]))
    project = Project("project")
    assert project.init("mail", test=test, encoder="ngram").labels == 13
    assert project.add(save("more.csv.gz", gzip.compress(b"text;label\nbricks;B\n"))).labels == 1
    assert project.add("mail").rows == 0
    assert project.export()["label"].value_counts().to_dict() == {"a": 7, "b": 7}
    assert len(Oracle.read(Settings(), Path("mail")).pool) == 12  # as `simulate` and `demo` do


def nested(depth):
    return '{"text": "a", "more": ' + "[" * depth + "1" + "]" * depth + "}"


def deep_parquet():
    pq.write_table(pa.Table.from_pylist([json.loads(nested(31))]), content := io.BytesIO())
    return content.getvalue()


REFUSED = [
    ("a.xls", lambda: b"\xd0\xcf\x11\xe0", r"save it as \.xlsx"),
    ("a.xlsx", lambda: b"\xd0\xcf\x11\xe0", r"save it again as \.xlsx with no password"),
    ("a.xlsx", lambda: CSV, "renamed CSV"),
    ("a.xlsx", lambda: "", "is empty"),
    ("a.xlsx", lambda: workbook(items=[HEADER])[:2000], "not a readable Excel workbook"),
    ("a.xlsx", lambda: workbook(items=[]), "is empty"),
    ("a.xlsx", lambda: workbook(items=[["Title"], ["n", "body"]]), "Its columns are 'n', 'body'"),
    ("a.xlsx", lambda: workbook(a=[["body"]], b=[["body"]]), "None of the sheets 'a', 'b'.*--text-column"),
    ("a.csv", lambda: "Title\n\nn;body\n1;x\n", "Its columns are 'n', 'body'"),
    ("a.csv", lambda: workbook(items=[HEADER]), r"If it is a workbook.*end its name with \.xlsx"),
    ("a.csv", lambda: gzip.compress(CSV.encode()), r"a packed file, end its name with .*\.gz"),
    ("a.txt", lambda: pd.DataFrame(RECORDS).to_parquet(), r"a Parquet file .*end its name with .*\.parquet"),
    ("a.csv.gz", lambda: CSV, r"take \.gz off"),
    ("a.csv.gz", lambda: gzip.compress(CSV.encode())[:-9], "cannot be unpacked"),
    ("a.tar.gz", lambda: "", "Unpack it first"),
    ("a.txt", lambda: "spam\tbuy now\nham\thello\n", "no header names the columns"),
    ("a.txt", lambda: "one\ntwo\n\nthree\n", "a line or a paragraph"),
    ("folder/a.csv", lambda: CSV, r"no \.txt files"),
    ("folder/a.txt", lambda: "x" * 4_000_010, "limit of 1,000,000 characters"),
    ("a.csv", lambda: "text\nx\n" + "x" * 1_000_001, "row 3.*1,000,001 characters.*up to 1,000,000"),
    ("a.csv", lambda: "text,label\n" + "".join(f"a,{n}\n" for n in range(2001)), "up to 2,000 classes"),
    ("a.csv", lambda: "text" + ",a" * 5000, "5,001 columns"),
    ("a.jsonl", lambda: "".join(f'{{"{n}": 1}}\n' for n in range(5001)), "5,001 columns"),
    ("a.jsonl", lambda: nested(31), "line 1 nests.*more than 30 deep"),
    ("a.json", lambda: nested(100_000), "more than 30 deep"),
    ("a.parquet", deep_parquet, "'more' nests.*more than 30 deep"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED)
def test_a_refusal_names_the_cause(name, content, message):
    with pytest.raises(AlloopError, match=message):
        read(save(name, content()).parts[0])


def test_the_deepest_value_allowed_is_stored():
    project = Project("project")
    project.init(save("a.jsonl", nested(30).replace("{", '{"label": "x", ')))
    project.export("out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["more"] == json.loads(nested(30))["more"]


def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 10**6)
    padding = b" " * 10**7
    save("a.csv.gz", gzip.compress(CSV.encode() + padding))
    save("a.xlsx", edited(workbook(items=[HEADER]), b"<sheetData>", b"<sheetData>" + padding))
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(AlloopError, match="unpacks to over"):
            read(name)


PIECES = [*"a =+-@'\",;\t\r\n0é\u2028😀\0\x1b\uffff_", "_x000D_", "_x005F", "#N/A", "TRUE", "sep=;"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".json"])
@settings(max_examples=20)
@example(texts=PIECES)
@given(texts=st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=1, max_size=20))
def test_what_is_written_reads_back_unchanged(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("file") / f"out{suffix}"
    written = pa.table({"id": [f"{n:03}" for n in range(len(texts))], "text": texts, "picked_by": texts})
    write_table(written, path)
    assert read_table(Input(path), ["id", "text"]).columns.to_pydict() == written.to_pydict()


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers():
    row = {"=a": "=1+1", "b": "#N/A", "c": "007", "d": 0.25, "e": 2**60, "f": [1], "g": float("nan")}
    write_table(pa.Table.from_pylist([row]), Path("out.xlsx"))
    header, cells = openpyxl.load_workbook("out.xlsx").active.rows
    assert [cell.value for cell in cells] == ["=1+1", "#N/A", "007", 0.25, str(2**60), "[1]", None]
    assert [cell.data_type for cell in (header[0], *cells)] == list("ssssnssn")


def test_what_a_sheet_cannot_hold_is_refused(monkeypatch):
    write_table(pa.table({"text": ["x" * 32_767]}), Path("out.xlsx"))
    for text in ("x" * 32_768, "😀" * 20_000, "\x1b" * 5000):
        with pytest.raises(AlloopError, match=r"'text' of id 'b' is over the 32,767.*\.csv"):
            write_table(pa.table({"id": ["a", "b"], "text": ["", text]}), Path("out.xlsx"))
    monkeypatch.setattr(workbook_writer, "MAX_SHEET_ROWS", 3)
    with pytest.raises(AlloopError, match="holds 2 rows, not 3"):
        write_table(pa.table({"id": list("abc")}), Path("out.xlsx"))
    assert read("out.xlsx")[0][0][1] == "x" * 32_767


def test_openpyxl_is_imported_only_for_a_workbook():
    code = "import sys, alloop.files.read, alloop.files.write; print('openpyxl' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.fixture
def project(make_project):
    others = {"score": pd.array([1, None, 3, 4], "Int64"), "Annotator": "clerk", "secret": "s"}
    rows = pd.DataFrame({"id": ["007", "8", "9", "10"], "text": ["=1+1", "b\r\nc", "d", "e"], **others})
    return make_project(rows, labels=["NA", "1", "Late delivery"], test_size=0)


def test_a_batch_has_only_the_columns_that_annotators_may_see(project):
    project.acquire(1, to="plain.csv", control=1)
    assert list(pd.read_csv("plain.csv")) == ["id", "text", "round", "suggestion", "label"]
    toml = project.folder / "alloop.toml"
    toml.write_text(
        toml.read_text().replace("show_columns = []", 'show_columns = ["score", "Annotator", "id"]')
    )
    project.acquire(3, to="shown.csv", control=1)
    batch = pd.read_csv("shown.csv", dtype=str, keep_default_na=False)
    assert list(batch) == ["id", "text", "score", "user_Annotator", "round", "suggestion", "label"]
    assert (
        dict(batch[["id", "score"]].to_numpy()).items() < {"007": "1", "8": "", "9": "3", "10": "4"}.items()
    )


def test_a_batch_that_cannot_be_read_is_not_written_over(project):
    project.acquire(1, to="batch.csv", control=1)
    save("batch.csv", Path("batch.csv").read_text("utf-8-sig").encode("utf-16"))
    with pytest.raises(AlloopError, match="may hold answers"):
        project.export("batch.csv")
    with pytest.raises(AlloopError, match=r"empty\.csv is empty"):
        project.pull(save("empty.csv", ""))


def test_a_batch_is_filled_in_as_a_workbook(project):
    project.acquire(4, to="batch.xlsx", control=1)
    book = openpyxl.load_workbook("batch.xlsx")
    sheet = book.active
    assert (sheet.freeze_panes, sheet["E2"].value, sheet["E2"].number_format) == ("A2", None, "@")
    (choices,) = sheet.data_validations.dataValidation
    assert (str(choices.sqref), choices.formula1) == ("E2:E5", "choices!$A$1:$A$5")
    assert [name for (name,) in book["choices"].values] == [
        "NA",
        "1",
        "Late delivery",
        "(no class)",
        "(skip)",
    ]

    ids = [sheet[f"A{row}"].value for row in (2, 3, 4, 5)]
    assert sorted(ids) == ["007", "10", "8", "9"]
    sheet.move_range("A2:E2", rows=5)  # re-sorted, with empty rows left behind
    sheet["E7"], sheet["E3"], sheet["E4"] = " late  DELIVERY", 1, "Late delivry"
    book.save("batch.xlsx")
    with pytest.raises(AlloopError, match=r"batch\.xlsx, row 4.*nearest is 'Late delivery'"):
        project.pull("batch.xlsx")
    with pytest.raises(AlloopError, match="holds answers"):
        project.export("batch.xlsx")
    sheet["E4"] = "na"
    book.save("batch.xlsx")
    notes = " ".join(project.pull("batch.xlsx").notes)
    assert "1 row with no label yet" in notes
    assert "2 rows with nothing in any cell" in notes
    assert dict(project.export()[["id", "label"]].to_numpy()) == dict(
        zip(ids, ["Late delivery", "1", "NA"], strict=False)
    )


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda kind, name, **options: datasets.load_dataset(
        kind, data_files=name, split="train", cache_dir=str(tmp_path / "datasets"), **options
    )


def test_exports_load_in_pandas_and_datasets(make_project, load_dataset):
    from datasets import Dataset

    rows = {"id": ["a", "b"], "text": ['café, "x"\r\nau lait', "😀"], "label": ["yes", "no"], "stars": [1, 2]}
    project = make_project(pd.DataFrame(rows))
    for suffix in ("csv", "xlsx", "json", "jsonl", "parquet"):
        project.export(f"out.{suffix}")
    frames = [
        pd.read_csv("out.csv"),
        pd.read_excel("out.xlsx"),
        pd.read_json("out.json"),
        pd.read_json("out.jsonl", lines=True),
        pd.read_parquet("out.parquet"),
    ]
    kinds = {"csv": "csv", "json": "json", "jsonl": "json", "parquet": "parquet"}
    loaded = [load_dataset(kind, f"out.{suffix}") for suffix, kind in kinds.items()]
    for frame in frames + [dataset.to_pandas() for dataset in [*loaded, Dataset.from_pandas(frames[1])]]:
        assert frame[list(rows)].to_dict("list") == rows


def test_qa_exports_as_squad(load_dataset):
    rows = [
        {"id": "q1", "question": "Who?", "context": "😀 Ann met Ann.", "answer": "Ann", "title": "Trip"},
        {
            "id": "q2",
            "question": "When?",
            "context": "😀 Ann met Ann.",
            "answer": "No answer",
            "title": "Trip",
        },
        {"id": "q3", "question": "What?", "context": "Tea.", "answer": "Tea", "title": "Food"},
    ]
    project = Project("project")
    project.init(save("qa.json", json.dumps(rows)), task="qa", test_size=0)
    before = project.export("squad.json")
    trip, food = load_dataset("json", "squad.json", field="data")
    assert (trip["title"], food["title"]) == ("Trip", "Food")
    assert [(q["id"], q["is_impossible"], q["answers"]) for q in trip["paragraphs"][0]["qas"]] == [
        ("q1", False, [{"text": "Ann", "answer_start": 2}, {"text": "Ann", "answer_start": 10}]),
        ("q2", True, []),
    ]
    assert pd.read_json("squad.json")["version"].tolist() == ["v2.0", "v2.0"]

    project.export("flat.xlsx")
    for name in ("squad.json", "flat.xlsx"):
        again = Project(f"from-{name}")
        again.init(name, task="qa", test_size=0)
        columns = ["id", "question", "context", "answer", "answers", "title"]
        assert again.export()[columns].to_json() == before[columns].to_json()
