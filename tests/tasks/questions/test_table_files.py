"""A table's answers come in from files and data frames, and none is lost, undone or made up."""

import datetime
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from alloop import AlloopError, Project
from alloop.files.write import write_table
from alloop.store.tables import to_arrow
from tests.support.helpers import configure, said
from tests.support.tables import QUESTIONS, texts_with_cells

NONE = "No answer"
ROWS = pd.DataFrame(
    {
        "id": ["a", "b", "c"],
        "text": [
            "I take aspirin and codeine, 2 a day, since August 23 at night.",
            "Just insulin, 12 units, since 10:30 today.",
            "Nothing so far, but maybe zinc.",
        ],
        "drug": ["aspirin; codeine", "insulin", NONE],
        "dose": ["2", "12", NONE],
        "onset": ["August 23", "10:30", NONE],
    }
)
TEXTS, ANSWERS = ROWS[["id", "text"]], ROWS.set_index("id")[list(QUESTIONS)]


def start(rows=ROWS, name="project", **options):
    project = Project(name)
    project.notes = said(
        project.init(rows, **{"questions": QUESTIONS, "test_size": 0, "encoder": "bidaf"} | options)
    )
    return project


def table(project):
    """Each answered text's cells by its id, with None for an open one."""
    rows = project.export().set_index("id")
    cells = rows.loc[:, "text":"spans"].iloc[:, 1:-1]
    return {name: [None if pd.isna(cell) else cell for cell in row] for name, row in cells.iterrows()}


WHOLE = {name: list(row) for name, row in ANSWERS.iterrows()}


def frame(*rows):
    return pd.DataFrame(rows)


def ask_also(project):
    configure(project, "questions", when="At what time of day?")


def sent(project, to="batch.csv"):
    project.acquire(3, to=to)
    return pd.read_csv(to, dtype=str, keep_default_na=False).sort_values("id", ignore_index=True)


def filled(batch):
    return batch.assign(**{name: batch["id"].map(cells) for name, cells in ANSWERS.items()})


def saved(rows, name="batch.csv"):
    write_table(to_arrow(rows), Path(name))
    return name


# The questions


def test_the_questions_need_not_have_the_encoding_of_the_data():
    ROWS.assign(note="café").to_csv("rows.csv", index=False, encoding="cp1252")
    asked = "Name;Question\r\ndrug;Quel médicament ?\r\n"
    for encoding in ("utf-8", "cp1252"):
        Path("questions.csv").write_text(asked, encoding=encoding)
        project = start("rows.csv", encoding, questions="questions.csv", encoding="cp1252")
        assert "Quel médicament ?" in (project.folder / "alloop.toml").read_text()
    with pytest.raises(AlloopError, match="save the questions as UTF-8"):
        start(questions="questions.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Which medicine?\n", "columns `name` and `question`"),
        ("name,question\n", "has no question"),
        ("name,question\ndrug,\n", "row 2 has no question"),
        ("name,question\ndrug,Which?\nDrug,What?\n", "row 3: an earlier question"),
        ("name,question\nsplit,Which?\n", "another column has that name"),
    ],
)
def test_a_wrong_file_of_questions_is_refused(content, cause):
    Path("questions.csv").write_text(content)
    with pytest.raises(AlloopError, match=cause):
        start(questions="questions.csv")


def test_a_table_without_its_questions_is_told_of_the_option():
    for options in ({}, {"text_column": "text"}):
        with pytest.raises(AlloopError, match="--questions FILE"):
            start(task="qa", questions=None, **options)


def test_settings_that_were_written_by_hand_are_enough():
    saved(ROWS.rename(columns={"drug": "drug.name"}), "rows.csv")
    Path("alloop.toml").write_text(
        'task = "qa"\n[questions]\n"drug.name" = "Which?"\n[data]\nfiles = ["rows.csv"]\ntest_size = 0\n'
    )
    Project(".").init()
    assert table(Project(".")) == {name: cells[:1] for name, cells in WHOLE.items()}


# The user's table


def test_a_table_is_read_under_the_users_own_headers():
    rows = ROWS.rename(columns={"id": "ref", "text": "body", "drug": "DRUG ", "dose": "How much"})
    project = start(rows[:2], test=rows[2:], test_size=None, id_column="ref", text_column="body")
    assert table(project) == WHOLE and list(project.export()["split"]) == ["train", "train", "test"]
    project.add(frame({"ref": "c", "drug": "zinc"}), frame({"id": "b", "Since when?": "today"}))
    assert table(project) == WHOLE | {"b": ["insulin", "12", "today"], "c": ["zinc", NONE, NONE]}
    with pytest.raises(AlloopError, match="any of the columns 'drug', 'Drug'"):
        start(ROWS.assign(Drug="x"), "twice")


def test_the_label_column_says_where_the_answers_are():
    assert table(start(name="ignored", label_column="")) == {}
    one = start(TEXTS.assign(mine=ROWS["drug"]), "one", label_column="mine", questions={"drug": "Which?"})
    assert table(one) == {name: cells[:1] for name, cells in WHOLE.items()}
    spans = TEXTS[1:2].assign(mine=[[{"start": 5, "end": 12, "label": "drug"}]], dose="unread")
    assert table(start(spans, "spans", label_column="mine")) == {"b": ["insulin", NONE, NONE]}
    with pytest.raises(AlloopError, match="give each question a column"):
        start(TEXTS.assign(mine=ROWS["drug"]), label_column="mine")


def test_a_pivot_with_gaps_leaves_those_cells_open():
    rows = ROWS.assign(dose=[2, None, None], onset=[None, "10:30", None], drug=[["aspirin"], "insulin", None])
    rows.assign(drug=["aspirin", "insulin", None]).to_csv("rows.csv", index=False, na_rep="NA")
    for name, source in [("frame", rows), ("file", "rows.csv")]:
        project = start(source, name)
        assert table(project) == {"a": ["aspirin", "2", None], "b": ["insulin", None, "10:30"]}
        assert "2 blank cells, in 2 texts" in project.notes


@pytest.mark.parametrize("empty", [[], {"text": [], "answer_start": []}, "N/A"])
def test_a_table_of_nothing_but_empty_lists_or_fillers_is_unanswered(empty):
    rows = TEXTS.assign(**dict.fromkeys(QUESTIONS, [empty] * 3))
    project = start(rows)
    assert table(project) == {} and "3 rows of the data frame as not answered" in project.notes
    project.add(rows.assign(drug=ROWS["drug"]))
    assert table(project) == {name: [cells[0], NONE, NONE] for name, cells in WHOLE.items()}


def test_words_that_the_text_lacks_are_kept_and_named():
    project = start(ROWS.assign(dose=["2", "2", "(skip)"], spans="my own"))
    assert table(project) == WHOLE | {"b": ["insulin", None, "10:30"], "c": [NONE, None, NONE]}
    assert "position 1: '2' is in the text only as a part" in project.notes and "(skip)" not in project.notes
    assert project.export()[["user_dose", "user_spans"]].iloc[1].tolist() == ["2", "my own"]
    many = pd.DataFrame({"text": [f"call {n}" for n in range(9)], "onset": "2020-01-01"})
    with pytest.raises(AlloopError, match="rename it or the question"):
        start(many, "other")


@pytest.mark.parametrize("kept", [slice(None), ["id", "text", "drug", "drug_confidence"]])
def test_predictions_never_become_answers(kept):
    ours = {"prediction": "drug: zinc", "confidence": 0.5, "uncertainty": 0.5}
    predicted = frame({"id": "c"} | ours | {"drug": "zinc", "drug_confidence": 0.5, "text": ROWS["text"][2]})
    project, returned = start(TEXTS), predicted.loc[:, kept]
    if "prediction" in returned:
        assert "even if it was edited" in said(project.add(returned))
    else:
        with pytest.raises(AlloopError, match="may be the model's"):
            project.add(returned)
    with pytest.raises(AlloopError, match="model's"):
        project.pull(returned)
    assert table(project) == {}


def test_the_models_rows_of_a_finished_export_are_not_answers():
    finished = start().export().assign(labeled_by=["person", "model", "model"])
    assert table(start(saved(finished.drop(columns="spans"), "all.xlsx"), "again")) == {"a": WHOLE["a"]}


# Corrections and votes


@pytest.mark.parametrize("columns", [["id"], [], ["id", "annotator"]])
def test_blanks_can_be_filled_in_later_and_no_file_counts_twice(columns):
    whole = ROWS.assign(annotator="ana")[[*columns, "text", *QUESTIONS]]
    project = start(first := whole.assign(dose=None))
    assert project.add(first).labels == 0
    added = project.add(whole)
    assert added.labels == 3 and "different" not in said(added)
    ask_also(project)
    assert [project.add(rows).labels for rows in (whole, first)] == [0, 0]
    assert project.add(later := whole.assign(when=["at night", NONE, NONE])).labels == 3
    assert [project.add(rows).labels for rows in (later, whole, first)] == [0, 0, 0]
    assert sorted(table(project).values()) == sorted(later[[*QUESTIONS, "when"]].to_numpy().tolist())


def test_an_older_copy_brings_its_edits_and_undoes_no_correction():
    project = start()
    project.export("old.csv")
    correction = frame({"id": "a", "drug": "codeine"}, {"id": "c", "drug": "zinc"})
    assert [project.add(correction).labels for _ in range(2)] == [2, 0]
    ask_also(project)
    corrected = {
        "a": ["codeine", "2", "August 23", None],
        "b": [*WHOLE["b"], None],
        "c": ["zinc", NONE, NONE, None],
    }
    for older in ("old.csv", ROWS, ROWS[["id", "text", "drug"]]):
        assert "older copy" in said(project.add(older)) and table(project) == corrected
    assert "older copy" in said(project.add(ROWS.assign(when=["at night", "today", NONE])))
    assert [cells[::3] for cells in table(project).values()] == [
        ["codeine", "at night"],
        ["insulin", "today"],
        ["zinc", NONE],
    ]
    project.add(frame({"id": "c", "drug": NONE}))
    assert table(project)["c"] == [NONE] * 4


def test_a_cell_that_was_blank_can_be_corrected_to_no_answer_in_an_export():
    project = start(ROWS.assign(dose=None))
    project.add(ROWS[["id", "dose"]])
    assert project.add(project.export().assign(dose=NONE)).labels == 2
    assert [cells[1] for cells in table(project).values()] == [NONE] * 3


def test_votes_go_cell_by_cell_and_a_tie_loses_no_other_cell():
    a, b = (ROWS.iloc[row].to_dict() for row in (0, 1))
    project = start(
        frame(
            a | {"annotator": "ana", "drug": "codeine"},
            a | {"annotator": "ben", "dose": NONE},
            a | {"annotator": "cy", "onset": None},
            b | {"annotator": "ana", "drug": None},
            b | {"annotator": "ana", "dose": None, "onset": None},
            b | {"annotator": "ben", "drug": None, "dose": None, "onset": "today"},
        )
    )
    assert table(project) == {"a": WHOLE["a"]}
    project.add(frame({"id": "b", "onset": "10:30"}))
    assert table(project) == {name: WHOLE[name] for name in "ab"}


# Each example makes two projects, so shrinking a failure would take many minutes.
@settings(max_examples=2, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(texts_with_cells(), min_size=20, max_size=20, unique_by=lambda case: case[0]))
def test_any_export_changes_nothing_and_starts_an_equal_project(tmp_path, cases):
    names, folder = dict(zip("123", QUESTIONS, strict=True)), Path(tempfile.mkdtemp(dir=tmp_path))
    rows = [
        {"id": str(number), "text": text}
        | {names[each]: [{"text": text[a:b], "start": a} for a, b in spans] for each, spans in cells.items()}
        for number, (text, cells) in enumerate(cases)
    ]
    project = start(frame(*rows, ROWS.iloc[0].to_dict()), folder / "project")
    for ending in ("csv", "xlsx", "jsonl"):
        exported = project.export(out := folder / f"out.{ending}")
        assert len(exported) == len(cases) + 1 and project.add(out).labels == 0
    assert start(out, folder / "again").export()[exported.columns].equals(exported)


# Batches


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_batch_comes_back_in_any_format(ending):
    project = start(TEXTS)
    returned = saved(filled(sent(project)), f"back.{ending}")
    assert project.add(returned).labels == 3 and table(project) == WHOLE and project.pull(returned).new == 0


def test_cells_that_excel_converted_give_the_words_of_the_text():
    project = start(TEXTS)
    project.acquire(3, to="batch.xlsx")
    converted = {"2": 2, "12": 12.0, "August 23": datetime.date(2027, 8, 23), "10:30": datetime.time(10, 30)}
    book = load_workbook("batch.xlsx")
    for name, *cells in book.active.iter_rows(min_row=2):
        for cell, words in zip(cells[-3:], WHOLE[name.value], strict=True):
            cell.number_format = "General"
            cell.value = converted.get(words, words)
    book.save("batch.xlsx")
    assert "Matched 2 answers to the text" in said(project.pull("batch.xlsx")) and table(project) == WHOLE


def test_unfinished_rows_wait_and_their_file_is_never_overwritten():
    project = start(pd.concat([TEXTS, frame({"id": "d", "text": "One more."})]))
    project.search("aspirin|insulin|zinc", regex=True, k=3, to="batch.csv")
    batch = filled(pd.read_csv("batch.csv").sort_values("id"))
    saved(
        batch.assign(onset=["", "(skip)", "(skip)"], drug=["aspirin", "insulin", ""], dose=["2", "12", "NA"])
    )
    pulled = project.pull("batch.csv")
    assert (pulled.new, pulled.skipped, pulled.out) == (1, 1, 1) and "1 row in which some" in said(pulled)
    assert table(project) == {"b": ["insulin", "12", None]}
    for write in (lambda: project.acquire(1, to="batch.csv"), lambda: project.export("batch.csv")):
        with pytest.raises(AlloopError, match="exists, and"):
            write()
    with pytest.raises(AlloopError, match=r"row 2: Under 'dose', '99' is not in the text"):
        project.pull(saved(batch.assign(dose="99")))


def test_a_header_with_a_typo_loses_no_answer():
    project = start(TEXTS)
    batch = filled(sent(project))
    assert "sent with a column for 'onset'" in said(
        project.pull(saved(batch.rename(columns={"onset": "onst"})))
    )
    assert [cells[2] for cells in table(project).values()] == [None] * 3
    with pytest.raises(AlloopError, match="holds answers"):
        project.export("batch.csv")
    project.pull(saved(batch))
    assert table(project) == WHOLE


def test_a_sheet_that_is_out_survives_changes_to_the_questions():
    project = start(TEXTS.assign(When="today"))
    configure(project, "annotation", show_columns=["When"])
    batch = filled(sent(project))
    project.pull(saved(batch, "first.csv"))
    project.add(frame({"id": "c", "drug": "zinc"}))
    project.rename_class("dose", "amount")
    configure(project, "questions", onset="When did it begin?")
    ask_also(project)
    assert project.add("first.csv").labels == 0
    assert [cells[3] for cells in table(project).values()] == [None] * 3
    project.export("first.csv")  # It holds nothing that the log lacks.
    assert project.add("first.csv").labels == 0
    project.pull(saved(batch.assign(when=[NONE, "today", "(skip)"])))
    assert table(project) == {
        "a": [*WHOLE["a"], NONE],
        "b": [*WHOLE["b"], "today"],
        "c": ["zinc", NONE, NONE, None],
    }


def test_a_sheet_agrees_with_the_same_words_at_one_place():
    rows = frame({"id": "a", "text": "zinc, yes zinc", "spans": [[10, 14, "drug"]], "annotator": "ana"})
    project = start(rows)
    project.pull(frame({"id": "a", "drug": "zinc", "dose": NONE, "onset": NONE, "annotator": "ben"}))
    assert project.export()["spans"].tolist() == [[{"start": 10, "end": 14, "label": "drug"}]]
