"""Reading questions and answers, scoring them, and the synthetic dialogues."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.files.offsets import occurrences
from alloop.hashing import digest
from alloop.tasks.listing import marked
from alloop.tasks.qa.breakdown import span_breakdown
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.matching import exact_and_f1
from alloop.tasks.qa.spans import to_spans, to_value
from alloop.tasks.qa.synthetic.phrases import SYMPTOMS

CONTEXT = "Ann 🙂 met Bob in Paris.\r\nLater  Bob left for Rome."
PARIS, ROME, BOB, LATER_BOB = 17, 45, 10, 32


def read(tmp_path, name, content, **options):
    """Each labelled id's answers as (text, start), and the notes."""
    path = tmp_path / name
    if isinstance(content, pd.DataFrame):
        content.to_parquet(path) if name.endswith("parquet") else content.to_csv(path, index=False)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    project = Project(tmp_path / name.replace(".", "-"))
    notes = project.init(path, task="qa", test_size=0, **options).notes
    labeled = project.export()
    pairs = [list(zip(row["text"], row["answer_start"], strict=True)) for row in labeled["answers"]]
    return dict(zip(labeled["id"], pairs, strict=True)), " ".join(notes)


def flat(*answers):
    rows = [(f"q{n}", f"Question {n}?", CONTEXT, text, start) for n, (text, start) in enumerate(answers)]
    return pd.DataFrame(rows, columns=["id", "question", "context", "answer", "answer_start"])


def test_squad_json(tmp_path):
    paris, in_paris = {"text": "Paris", "answer_start": PARIS}, {"text": "in Paris", "answer_start": 14}
    questions = [
        {"id": "a", "question": "Where?", "answers": [paris, in_paris, paris], "is_impossible": False},
        {"id": "b", "question": "Why?", "answers": [], "plausible_answers": [paris], "is_impossible": True},
        {"id": "c", "question": "Who?", "answers": []},
        {"id": "d", "question": "When?"},
    ]
    paragraph = {"id": "p", "context": CONTEXT, "qas": questions}
    found, notes = read(tmp_path, "v2.json", {"data": [{"title": "Trip", "paragraphs": [paragraph]}]})
    assert (found, notes) == ({"a": [("in Paris", 14), ("Paris", PARIS)], "b": []}, "")
    project = Project(tmp_path / "v2-json")
    assert project.status().unlabeled == 2
    assert project.export()[["answer", "title"]].to_numpy().tolist() == [
        ["in Paris", "Trip"],
        ["No answer", "Trip"],
    ]
    assert read(tmp_path, "molweni.json", {"data": {"title": "test", "dialogues": [paragraph]}})[0] == found


HUGGING_FACE = pd.DataFrame(
    {
        "id": ["a", "b", "c"],
        "question": ["Where?", "Why?", "Who?"],
        "context": CONTEXT,
        "answers": [
            {"text": ["Paris", "Rome"], "answer_start": [PARIS, ROME]},
            {"text": [], "answer_start": []},
            None,
        ],
    }
)


@pytest.mark.parametrize("form", ["parquet", "array.json", "lines.json", "jsonl", "csv", "numpy.csv"])
def test_the_hugging_face_layout(tmp_path, form):
    content = HUGGING_FACE
    if "json" in form:
        content = content.to_json(orient="records", lines=form != "array.json")
    elif form == "numpy.csv":
        content.to_parquet(tmp_path / "between.parquet")
        content = pd.read_parquet(tmp_path / "between.parquet")
    assert read(tmp_path, f"file.{form}", content)[0] == {"a": [("Paris", PARIS), ("Rome", ROME)], "b": []}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_an_export_reads_back_the_same(tmp_path, ending):
    first, _ = read(tmp_path, "first.parquet", HUGGING_FACE)
    Project(tmp_path / "first-parquet").export(tmp_path / f"out.{ending}")
    again = Project(tmp_path / "again")
    again.init(tmp_path / f"out.{ending}", task="qa", test_size=0)
    assert [list(row["answer_start"]) for row in again.export()["answers"]] == [[PARIS, ROME], []]
    assert list(again.export()["id"]) == list(first)


def test_a_file_in_which_nothing_is_answered_is_unlabeled(tmp_path):
    found, notes = read(tmp_path, "empty.parquet", HUGGING_FACE[1:2])
    assert found == {}
    assert "taken as unlabeled" in notes


def test_flat_tables(tmp_path):
    rows = flat(
        ("Bob", LATER_BOB), ("Rome", None), ("Bob", None), ("no answer", None), (None, None), ("", -1)
    )
    assert read(tmp_path, "flat.csv", rows) == (
        {
            "q0": [("Bob", LATER_BOB)],
            "q1": [("Rome", ROME)],
            "q2": [("Bob", BOB), ("Bob", LATER_BOB)],
            "q3": [],
            "q5": [],
        },
        "",
    )


def test_a_wrong_span_is_repaired_only_where_one_reading_exists(tmp_path):
    rows = flat(("Paris", PARIS + 1), (" Rome", ROME - 1), ("later bob", 9000), ("Bob", 20), ("Oslo", PARIS))
    found, notes = read(tmp_path, "flat.csv", rows)
    assert found == {"q0": [("Paris", PARIS)], "q1": [("Rome", ROME)], "q2": [("Later  Bob", 25)]}
    assert "Repaired 2 answers" in notes
    assert "several times (flat.csv, row 5; id 'q3')" in notes
    assert "not in the context (flat.csv, row 6; id 'q4')" in notes
    assert Project(tmp_path / "flat-csv").status().unlabeled == 2


def test_headers_and_gaps_as_spreadsheets_have_them(tmp_path):
    rows = flat(("Bob", LATER_BOB), ("Rome", "NA"), ("", "")).assign(is_impossible=["FALSE", "", "TRUE"])
    found, _ = read(tmp_path, "a.csv", rows.rename(columns=lambda name: name.replace("_", " ").title()))
    assert found == {"q0": [("Bob", LATER_BOB)], "q1": [("Rome", ROME)], "q2": []}


def test_other_column_names(tmp_path):
    rows = flat(("Rome", ROME)).set_axis(["id", "query", "passage", "gold", "start"], axis=1)
    with pytest.raises(AlloopError, match=r"no column 'question'.*--text-column"):
        read(tmp_path, "a.csv", rows)
    found, _ = read(tmp_path, "b.csv", rows, text_column=["query", "passage"], label_column="gold")
    assert found == {"q0": [("Rome", ROME)]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"data": [\n{"paragraphs": [}', "line 2, column 17 is not valid JSON"),
        (
            "a.json",
            {"data": [{"paragraphs": [{"context": "x"}]}]},
            "article 1, paragraph 1 should have `qas`",
        ),
        ("a.json", {"data": 3}, "should hold an array"),
        ("a.json", [1], "item 1 should be an object"),
        ("a.json", "", "is empty"),
        ("a.csv", flat(("Rome", "soon")), "row 2: the column 'answer' or its start cannot be read"),
        ("a.csv", flat(("Rome", ROME)).assign(is_impossible="maybe"), "row 2: `is_impossible` is 'maybe'"),
        ("a.csv", HUGGING_FACE.assign(answers="{'text': open('x')}"), "row 2: the column 'answers'"),
        ("a.csv", HUGGING_FACE.assign(answers='{"text": ["a", "b"], "answer_start": [1]}'), "cannot be read"),
    ],
)
def test_bad_files_name_the_place(tmp_path, name, content, message):
    with pytest.raises(AlloopError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "option", [("--labels", "a,b"), ("--encoder", "ngram"), ("--text-column", "context")]
)
def test_options_for_classification_are_refused(tmp_path, cli, option):
    flat(("Rome", ROME)).to_csv(tmp_path / "a.csv")
    assert "Error" in cli("init", "a.csv", "--task", "qa", *option, code=2).stderr
    assert not (tmp_path / "project.json").exists()


@pytest.mark.parametrize("group_column", [None, "asker"])
def test_a_drawn_test_set_shares_no_context_with_training(tmp_path, group_column):
    rows = clinical_dialogues(300, 0).assign(asker=[f"person {row // 2}" for row in range(300)])
    rows.to_parquet(tmp_path / "rows.parquet")
    project = Project(tmp_path / "project")
    project.init(tmp_path / "rows.parquet", task="qa", test_size=50, group_column=group_column)
    labeled = project.export()
    assert (labeled["split"] == "test").sum() >= 50
    for column in filter(None, ["context", group_column]):
        assert labeled.groupby(column)["split"].nunique().max() == 1


def test_status_loads_no_heavy_library(tmp_path):
    read(tmp_path, "a.csv", flat(("Rome", ROME)))
    code = "import sys, alloop; alloop.Project('a-csv').status(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("predicted", "golds", "exact", "f1"),
    [
        ("The  Eiffel Tower!", ["eiffel tower"], 1, 1),
        ("tower of London", ["the Tower", "London Bridge is down"], 0, 0.5),
        ("very very bad", ["very bad"], 0, 0.8),
        ("co-op", ["coop"], 1, 1),
        ("theatre", ["atre"], 0, 0),
        ("“Rome”", ["Rome"], 0, 0),  # only ASCII punctuation is removed
        ("", [], 1, 1),
        ("Rome", [], 0, 0),
        ("", ["Rome"], 0, 0),
        ("", ["the", "Rome"], 0, 0),
        ("", ["the"], 1, 1),
    ],
)
def test_squads_definitions(predicted, golds, exact, f1):
    assert exact_and_f1(predicted, golds) == pytest.approx((exact, f1))


@given(st.text(min_size=1), st.data())
def test_any_piece_of_a_context_is_found_again(context, data):
    start = data.draw(st.integers(0, len(context) - 1))
    answer = context[start : data.draw(st.integers(start + 1, len(context)))].strip()
    if answer:
        spans = occurrences(answer, context)
        assert {context[first:last].casefold() for first, last in spans} == {answer.casefold()}
        assert to_spans(to_value(reversed(spans))) == spans


def test_whole_words_come_first():
    assert occurrences("art", "a party for art") == [(12, 15)]
    assert occurrences("Bob's", "it is bob’s") == [(6, 11)]


def test_a_mistake_is_marked_in_the_stretch_of_its_context():
    context = "x" * 500 + "one two three" + "y" * 5
    assert marked(context, right=[(500, 507)], said=[(504, 513)]).pieces[:1] == [(" … ", "")]
    assert [piece for piece in marked(context, [(500, 507)], [(504, 513)]).pieces if piece[1]] == [
        ("one ", "right"),
        ("two", "both"),
        (" three", "wrong"),
    ]


def test_the_stretch_around_a_mistake_holds_whole_words():
    context = "abcdef " * 50 + "here" + " abcdef" * 50
    shown = "".join(text for text, _ in marked(context, [(350, 354)], []).pieces)
    assert shown.split() == ["…", *["abcdef"] * 17, "here", *["abcdef"] * 17, "…"]


def test_a_mistake_is_shown_beside_the_answer_that_scored_it():
    items = pd.DataFrame({"question": "Who?", "context": "Ann met Bob Lee.", "value": ["none", "0:3;8:15"]})
    scores = {"exact_match": np.zeros(2), "f1": np.array([0, 2 / 3])}
    needless, near_miss = span_breakdown(["8:11", "8:11"], items, scores)[1].rows
    assert needless[2] == "a span, where there is no answer"
    assert [piece for piece in near_miss[1].pieces if piece[1]] == [("Bob", "both"), (" Lee", "right")]


def test_the_dialogues_are_frozen():
    rows = clinical_dialogues(600, 0)
    assert digest(rows.to_json()) == "b83eaec61de35a15"
    assert rows.head(50).equals(clinical_dialogues(50, 0))
    assert not set(rows["context"]) & set(clinical_dialogues(600, 1)["context"])


def test_what_the_dialogues_hold():
    rows = clinical_dialogues(3000, 0)
    answered = rows[[bool(answers["text"]) for answers in rows["answers"]]]
    for context, answers in zip(answered["context"], answered["answers"], strict=True):
        start = answers["answer_start"][0]
        assert context.startswith(answers["text"][0], start)
        assert context[context.rfind("\n", 0, start) + 1 :].startswith("Patient:")
    assert 0.85 < len(answered) / len(rows) < 0.95
    assert 14 < rows["context"].str.count("\n").mean() + 1 < 16
    assert sum(rows["question"].str.contains(symptom.names[0]).any() for symptom in SYMPTOMS) == 9
    for sign in ("Um,", "No, sorry,", "My daughter visits", "Going back to"):
        assert rows["context"].str.contains(sign).any()
    times = answered["answers"].map(lambda answers: answers["text"][0].lower()).value_counts()
    assert times.iloc[0] > 100
    assert (times <= 5).sum() > 40
