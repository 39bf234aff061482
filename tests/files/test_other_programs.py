"""Files as Label Studio, doccano, Prodigy, Argilla and Haystack write them. The texts are synthetic."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.files.offsets import meant_by, places_of
from alloop.files.read import Input
from alloop.loop.intake.user_files import open_file, with_labels
from alloop.notes import collecting, told
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.qa.spans import to_spans
from tests.support.helpers import write_jsonl
from tests.support.paths import INPUTS

B, D = "billing", "delivery"
FIRST = "The invoice lists the same lamp twice"


def read(path, task="classification", labels=(), **data):
    """The rows that `init` would take, each with its `shown` label, and the notes."""
    settings = Settings.model_validate({"task": task, "labels": labels, "data": data})
    reader = task_class(task)(settings, {})
    with collecting():
        rows, notes = with_labels(open_file(Input(Path(path)), reader), reader), told()
    shown = [
        None if pd.isna(row["value"]) else reader.labels.display(row["value"], row)
        for row in rows.to_dict("records")
    ]
    return rows.assign(shown=pd.Series(shown, rows.index, object)), " ".join(notes)


def records_of(name):
    text = (INPUTS / name).read_text()
    return json.loads(text) if name.endswith(".json") else list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    ("name", "options", "labels", "note"),
    [
        ("prodigy-accept-reject.jsonl", {}, [B, D, None, None, None, D], "2 rows of"),
        (
            "prodigy-accept-reject.jsonl",
            {"label_column": "answer"},
            ["accept"] * 2 + ["reject"] * 2 + [None, "accept"],
            "neither accepted",
        ),
        ("prodigy-choice.jsonl", {}, [B, D, B, D, None, D], "ignored in Prodigy"),
        ("prodigy-choice.jsonl", {"label_column": "accept"}, [B, D, B, D, None, D], "ignored in Prodigy"),
        ("doccano-label-list.jsonl", {}, [B, D, B, D, B, None], ""),
        ("labels-list-as-text.csv", {}, [B, D] * 3, ""),
        ("labels-joined-hash.csv", {}, [B, D] * 3 + [None] * 2, "2 rows with several labels"),
        ("labels-joined-semicolon.csv", {}, [B, D] * 3 + [None] * 2, "2 rows with several labels"),
        ("labels-joined-hash.csv", {"labels": [B, D, f"{B}#{D}"]}, [B, D] * 3 + [f"{B}#{D}"] * 2, ""),
        ("labels-minus-one.csv", {}, ["0", "1"] * 2 + ["-1"] * 4, "Took -1 as a class, in 4 rows"),
        ("labels-minus-one.csv", {"labels": ["0", "1"]}, ["0", "1"] * 2 + [None] * 4, "-1 as unlabeled"),
        ("labels-minus-one.csv", {"labels": ["-1", "0", "1"]}, ["0", "1"] * 2 + ["-1"] * 4, ""),
        ("studio-nested-text-with-sibling.json", {}, [B, D] * 3, "'ticket.body'"),
        ("studio-nested-text.json", {}, [B, D] * 3, "'ticket.body'"),
        ("studio-nested-text.json", {"text_column": "ticket.body"}, [B, D] * 3, ""),
        ("studio-target-storage", {}, [B, D, B], ""),
        ("studio-multi-label.json", {}, [B, D, B, None, None], "It has several classes"),
        ("argilla-records.jsonl", {}, [B, D, B, D, None, None], "'fields.text'"),
        ("argilla-records.jsonl", {"text_column": "fields.text"}, [B, D, B, D, None, None], ""),
        ("argilla-records.jsonl", {"label_column": "responses.topic"}, [B, D, B, D, None, None], "as 'text'"),
    ],
)
def test_each_row_gets_its_right_label(name, options, labels, note):
    rows, notes = read(INPUTS / name, **options)
    assert (rows["text"][0], rows["shown"].tolist()) == (FIRST, labels)
    assert note in notes if note else notes == ""


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("studio-text-is-a-path.json", {}, "holds where the texts are stored.*Download those files"),
        ("doccano-ner.jsonl", {}, "line 1.*entity spans, not classes"),
        ("studio-per-region-choices.json", {}, "belong to spans, not to whole texts"),
        ("studio-per-region-choices.json", {"label_column": "topic"}, "belong to spans"),
        ("studio-ner.json", {}, "entity spans: alloop reads those with `--task ner`"),
        ("studio-ner.json", {"task": "qa"}, "entity spans, and no questions"),
        ("studio-nested-text.json", {"text_column": "ticket"}, "Name one of its fields: 'ticket.body'"),
        ("studio-nested-text.json", {"text_column": "ticket.bdoy"}, "Its columns are.*'ticket.body'"),
        ("argilla-records.jsonl", {"label_column": "suggestions.topic.value"}, "never labels"),
    ],
)
def test_a_refusal_says_what_the_file_holds(name, options, message):
    with pytest.raises(AlloopError, match=message) as refusal:
        read(INPUTS / name, **options)
    assert "--task qa" not in str(refusal.value)


@pytest.mark.parametrize("name", ["doccano-ner.jsonl", "studio-ner.json", "studio-per-region-choices.json"])
def test_the_texts_of_a_refused_file_can_be_read(name):
    assert set(read(INPUTS / name, label_column="")[0]["shown"]) == {None}


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("argilla-records.jsonl", {"text_column": "fields.text", "label_column": "topic"}, [B, D, B, D]),
        ("prodigy-choice.jsonl", {"label_column": "accept"}, [B, D, B, D, D]),
        ("studio-target-storage", {}, [B, D, B]),
    ],
)
def test_a_project_takes_them_once(name, options, labels):
    project = Project("project")
    project.init(INPUTS / name, encoder="ngram", **options)
    again = project.add(INPUTS / name)
    assert (again.rows, again.labels, project.export("out.csv")["label"].tolist()) == (0, 0, labels)


@pytest.mark.parametrize(
    ("cells", "labels", "note"),
    [
        (
            ["['a' 'b']", "['a']", "[]", '{"choices": ["b"]}', "{'b'}"],
            [None, "a", None, "b", "b"],
            "1 row with several",
        ),
        (["[1]", "[0, 1, 1]", "[unclear]"], ["1", None, "[unclear]"], "1 row with several"),
        (["a|b", "b|a", "c", "c, d"], [None, None, "c", "c, d"], "'c, d' in a.csv as one class"),
        (["C#", "C", "food#price", "food#taste"], ["C#", "C", "food#price", "food#taste"], ""),
    ],
)
def test_cells_with_several_labels(cells, labels, note):
    pd.DataFrame({"text": range(len(cells)), "label": cells}).to_csv("a.csv", index=False)
    rows, notes = read("a.csv")
    assert rows["shown"].tolist() == labels
    assert note in notes if note else notes == ""


def test_labels_under_another_usual_name_are_pointed_out():
    assert "If they are in 'labels'" in read(write_jsonl([{"text": "a", "labels": ["x"]}]))[1]


def test_any_column_can_be_a_nested_field():
    record = {"doc": {"parts": ["Hi", "there"], "n.o": 7}, "gold": json.dumps({"topic": B})}
    rows, _ = read(
        write_jsonl([record]), text_column="doc.parts.1", id_column="doc.n.o", label_column="gold.topic"
    )
    assert rows[["id", "text", "shown"]].to_numpy().tolist() == [["7", "there", B]]


def test_prodigy_weighs_each_persons_verdict():
    verdicts = [
        ("outvoted", B, "accept", "ann"), ("outvoted", B, "reject", "bo"), ("outvoted", B, "reject", "cy"),
        ("found", B, "reject", "ann"), ("found", D, "accept", "ann"),
        ("both", B, "accept", "ann"), ("both", D, "accept", "ann"),
        ("taken back", B, "accept", "ann"), ("taken back", B, "reject", "ann"),
    ]  # fmt: skip
    names = ("text", "label", "answer", "_annotator_id")
    rows, notes = read(write_jsonl(dict(zip(names, row, strict=True)) for row in verdicts))
    assert dict(rows[["text", "shown"]].to_numpy()) == {
        "outvoted": None,
        "found": D,
        "both": None,
        "taken back": None,
    }
    assert "rejected by as many others" in notes
    assert "several classes" in notes


def test_prodigy_options_and_spans():
    choice = {"text": "a", "options": [{"id": 0, "text": B}], "accept": [0], "answer": "accept"}
    assert read(write_jsonl([choice]))[0]["shown"].tolist() == [B]
    task = {"text": "They accept cards.", "spans": [{"start": 12, "end": 17, "label": "ANSWER"}]}
    path = write_jsonl(
        task | {"question": f"{verdict}?", "answer": verdict} for verdict in ("accept", "reject")
    )
    assert read(path, "qa")[0]["shown"].tolist() == ["cards", None]
    with pytest.raises(AlloopError, match="entity spans"):
        read(write_jsonl([task | {"answer": "accept"}]))


@pytest.mark.parametrize("name", ["flat.parquet", "flat.csv", "old.parquet"])
def test_argilla_counts_only_submitted_responses(name):
    users, values = ["u1", "u2", "u3"], [[B, D, D], [B, D, D]]
    statuses = [["submitted"] * 3, ["submitted", "draft", "discarded"]]
    if name == "old.parquet":
        keyed = [
            [{"user_id": u, "value": v, "status": s} for u, v, s in zip(users, *row, strict=True)]
            for row in zip(values, statuses, strict=True)
        ]
        columns = {"label": keyed, "label-suggestion": "x"}
    else:
        columns = {"label.responses": values, "label.responses.users": [users] * 2}
        columns |= {"label.responses.status": statuses, "label.suggestion": "x"}
    frame = pd.DataFrame({"text": ["a", "b"], **columns})
    frame.to_csv(name) if name.endswith("csv") else frame.to_parquet(name)
    rows, notes = read(name)
    assert rows["shown"].tolist() == [D, B]
    assert "2 responses" in notes


def test_argilla_with_several_questions_or_spans():
    responses = {"topic": [{"value": B, "user_id": "u"}], "mood": [{"value": ["calm"], "user_id": "u"}]}
    record = {
        "status": "completed",
        "fields": {"body": "Pay by card."},
        "suggestions": {},
        "responses": responses,
    }
    with pytest.raises(AlloopError, match="several questions: 'topic', 'mood'"):
        read(write_jsonl([record]))
    assert read("rows.jsonl", label_column="mood")[0][["text", "shown"]].iloc[0].tolist() == [
        "Pay by card.",
        "calm",
    ]
    record["fields"]["question"] = "How?"
    responses["mark"] = [{"value": [{"label": "answer", "start": 7, "end": 11}], "user_id": "v"}]
    del responses["mood"], responses["topic"]
    assert read(write_jsonl([record]), "qa")[0]["shown"].tolist() == ["card"]


def test_a_storage_may_hold_tasks_and_several_annotations_of_one():
    shutil.copytree(INPUTS / "studio-target-storage", "storage/prefix")
    first = json.loads(Path("storage/prefix/11").read_text())
    first["result"][0]["value"]["choices"] = [D]
    for number in (100, 101):
        write_jsonl([first | {"id": number, "completed_by": {"id": number}}], f"storage/prefix/{number}")
    write_jsonl(records_of("studio-multi-label.json")[3:4], "storage/prefix/200.json")
    rows, _ = read("storage")
    assert rows["shown"].tolist() == [D, D, B, None]
    assert read("storage/prefix/200.json")[0]["shown"].tolist() == [None]
    Path("storage/prefix/201").write_text('{"id": 201, "res')
    with pytest.raises(AlloopError, match="201 is not a task or an annotation"):
        read("storage")


def test_addresses_can_be_the_texts():
    tasks = records_of("studio-text-is-a-path.json")
    for number, task in enumerate(tasks):
        task["data"]["text"] = f"https://shop{number}.example.com/login"
    assert read(write_jsonl(tasks))[0]["shown"].tolist() == [B, D] * 3


def test_a_short_field_beside_a_dialogue_is_not_taken_for_the_text():
    tasks = records_of("studio-nested-text-with-sibling.json")
    for task in tasks:
        task["data"]["ticket"] = [{"author": "A", "says": task["data"]["ticket"]["body"]}]
    with pytest.raises(AlloopError, match="--text-column"):
        read(write_jsonl(tasks))


def test_shifted_spans_are_found_by_their_words():
    rows, notes = read(INPUTS / "studio-qa-shifted-spans.json", "qa")
    assert rows["shown"].tolist() == [
        "under the blue pot",
        "half past seven",
        "red sandstone",
        "nine miles",
        "grey slate",
    ]
    assert "Moved 3 spans" in notes


@pytest.mark.parametrize(
    ("context", "start", "end", "quoted", "spans"),
    [
        ("a b c", "2", 3.0, "b", [(2, 3)]),
        ("a\r\nb c", 0, 4, "a\\n\\nb", [(0, 4)]),
        ("x\r\n" * 8 + "yes, yes, yes", 26, 29, "yes", [(34, 37)]),
        ("🎉 party. Come", 0, 8, "🎉 party", [(0, 7)]),
        ("six or seven or even six", 10, 13, "six", None),
    ],
)
def test_spans_among_repeated_words(context, start, end, quoted, spans):
    [task] = records_of("studio-qa-shifted-spans.json")[:1]
    task["data"]["context"] = context
    task["annotations"][0]["result"][0]["value"] |= {"start": start, "end": end, "text": quoted}
    rows, notes = read(write_jsonl([task]), "qa")
    assert (
        to_spans(rows["value"][0]) == spans
        if spans
        else rows["shown"][0] is None and "Left out 1 span" in notes
    )


@given(st.lists(st.sampled_from(["word", "\r\n", "🎉", "a b"]), max_size=12))
def test_a_start_counted_otherwise_never_means_another_place(pieces):
    before = " ".join(pieces) + " "
    text = before + "word word"
    for start in (len(before.encode("utf-16-le")) // 2, len(before.replace("\r\n", "\n"))):
        assert meant_by(start, places_of("word", text), text) in (None, (len(before), len(before) + 4))


def test_a_start_that_is_off_by_one_means_the_nearest_place():
    rows, notes = read(INPUTS / "squad-start-off-by-one.json", "qa")
    assert rows["shown"].tolist() == ["six", "six", "north", "eight"]
    assert [to_spans(value)[0][0] for value in rows["value"]] == [24, 84, 97, 53]
    assert "Repaired 4 answers" in notes


def test_haystacks_categories():
    rows, notes = read(INPUTS / "haystack-not-given.json", "qa")
    assert (rows["shown"].tolist(), notes) == (["three days"] + ["No answer"] * 3, "")
    table = {"question": ["Who?", "Why?", "Is it?"], "context": "Ann came.", "text": ["Ann", "", ""]}
    pd.DataFrame(table | {"answer_start": 0, "answer_category": ["SHORT", "NOT_GIVEN", "YES"]}).to_csv(
        "a.csv"
    )
    rows, notes = read("a.csv", "qa")
    assert rows["shown"].tolist() == ["Ann", "No answer", None]
    assert "1 answer of yes or no" in notes


def test_offsets_are_never_taken_for_an_answers_words():
    path = write_jsonl([{"question": "When?", "context": "From 3 to 9", "label": [[3, 9, "ANSWER"]]}])
    with pytest.raises(AlloopError, match="cannot be read"):
        read(path, "qa", label_column="label")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (["-1"], [None]),
        (["-1", "spam"], [None, "spam"]),
        ([*"012", "-1"], [*"012", None]),
        (["-1", "1"], ["-1", "1"]),
    ],
)
def test_minus_one_is_a_class_only_on_a_signed_scale(tmp_path, given, shown):
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"text {each},{each}\n" for each in given))
    assert read(tmp_path / "a.csv")[0]["shown"].tolist() == shown


def test_argillas_pending_records_may_hold_drafts():
    rows, notes = read(INPUTS / "argilla-pending.json")
    assert rows["shown"].tolist() == ["a", "b", None, None, None, None]
    assert "4 records" in notes
    record = {"text": "a", "status": "pending", "label.responses": [B], "label.responses.users": ["u"]}
    assert read(write_jsonl([record | {"label.responses.status": ["submitted"]}]))[0]["shown"].tolist() == [B]


def test_fasttexts_labels_never_become_a_part_of_the_text():
    Path("ana.txt").write_text("__label__billing Charged twice \n Not labelled yet \n")
    with pytest.raises(AlloopError, match="fastText's format"):
        read("ana.txt")
