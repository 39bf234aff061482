"""Starting from a Label Studio export."""

import json
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.loop.rounds.pull import record
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.log import Entry, Event

IDS = count(1)
MARCH, APRIL = "2024-03-01T10:00:00.123456Z", "2024-04-01T10:00:00Z"
CONTEXT = "😀 Ann came\nat noon."


def choice(*names, control="sentiment", target="review"):
    return {"from_name": control, "to_name": target, "type": "choices", "value": {"choices": list(names)}}


def span(start, end):
    value = {"start": start, "end": end, "text": "not to be trusted", "labels": ["A"]}
    return {"from_name": "mark", "to_name": "text", "type": "labels", "value": value}


def by(who, *result, **fields):
    times = {"created_at": MARCH, "updated_at": MARCH, "lead_time": 2.5}
    return {"id": next(IDS), "completed_by": who, "result": list(result), **times, **fields}


def task(data, *annotations, **fields):
    data = {"review": data, "shop": "north"} if isinstance(data, str) else data
    return {"id": next(IDS), "data": data, "annotations": list(annotations), **fields}


def save(tasks, name="export.json"):
    Path(name).write_text(json.dumps(tasks))
    return name


def start(tasks, **options):
    project = Project("project")
    added = project.init(save(tasks), test_size=0, **options)
    return project, " ".join(added.notes)


def labels(project, content="text", answer="label"):
    return dict(project.export()[[content, answer]].to_numpy())


def test_each_annotation_is_a_vote(stored):
    good, bad = choice("Good"), choice("Bad")
    tasks = [
        task(
            "majority", by(1, good), by("b@example.com", bad), by({"id": 3, "email": "c@example.com"}, good)
        ),
        task("tie", by(1, good), by(2, bad)),
        task("second thought", by(1, bad, updated_at=APRIL), by(1, good)),
        task("skipped", by(1, choice("Guess"), was_cancelled=True)),
        task("open", drafts=[{"result": [good]}], predictions=[{"result": [good]}, 7]),
        task("both", by(1, choice("Good", "Bad")), id=900),
        task("empty", by(1), id=901),
        task(" ", by(1, good)),
    ]
    project, notes = start(tasks)
    assert labels(project) == {"majority": "Good", "second thought": "Bad"}
    assert project.status().classes == ["Bad", "Good"]
    assert project.export()[["task_id", "shop"]].iloc[0].tolist() == [tasks[0]["id"], "north"]
    log = pd.read_parquet(project.folder / "annotations.parquet")
    assert log["annotator"][:3].tolist() == ["user 1", "b@example.com", "c@example.com"]
    assert (len(log), log["seconds"][0], log["answered_at"][0]) == (7, 2.5, pd.Timestamp(MARCH))
    for expected in [
        "Read the field 'review' of export.json as 'text'",
        "1 draft",
        "2 predictions",
        "The annotator skipped the task",
        "1 annotation (export.json, task 900): It has several classes",
        "1 annotation (export.json, task 901): It was submitted with no label",
        "disagree on 2 items of export.json. The majority counts, with 1 tie",
        "1 row with no text",
    ]:
        assert expected in notes

    before = stored(project)
    project.add("export.json")
    assert stored(project) == before


def test_a_later_export_brings_edits_and_an_earlier_one_does_not_undo_them():
    tasks = [task("edited", by(1, choice("Good"))), task("emptied", by(1, choice("Bad")))]
    project, _ = start(tasks)
    tasks[0]["annotations"][0] |= {"result": [choice("Bad")], "updated_at": APRIL}
    tasks[1]["annotations"][0] |= {"result": [], "updated_at": APRIL}
    project.add(save([*tasks, task("new", by(2, choice("Odd")))], "later.json"))
    project.add("export.json")
    assert labels(project) == {"edited": "Bad", "new": "Odd"}


def test_an_export_labels_the_items_of_a_project_made_from_another_file(make_project):
    rows = pd.DataFrame({"id": ["007", "008"], "body": ["one", "two"]})
    project = make_project(rows, text_column="body", labels=["good", "bad"], test_size=0)
    with pytest.raises(AlloopError, match=r"task 5: 'Godo' is not a class. The nearest is 'good'"):
        project.add(save([task("one", by(1, choice("Godo")), id=5)]))

    workspace = Workspace(Folder(project.folder))
    key, at = workspace.snapshot.items["key"][1], datetime(2024, 4, 1, 10, tzinfo=UTC)
    pulled = Entry(key, "008", 0, Event.LABEL, "label-studio", "r", "2", annotator="a@b.c", answered_at=at)
    record(workspace, [pulled])
    tasks = [task("one", by(1, choice("Good"))), task("two", by(1, choice("bad"), updated_at=APRIL))]
    added = project.add(save(tasks))
    assert (added.rows, added.labels) == (0, 1)
    assert labels(project, "id") == {"007": "good", "008": "bad"}


def test_what_is_unclear_must_be_named():
    data = {"id": "T-1", "subject": "Hi", "body": "Late again", "label": "a guess"}
    tasks = [task(data, by(1, choice("Bad", target="t"), choice("Post", control="topic", target="t")))]
    with pytest.raises(AlloopError, match="--text-column"):
        start(tasks)
    with pytest.raises(AlloopError, match=r"several questions: 'sentiment', 'topic'.*--label-column"):
        start(tasks, text_column="body")
    project, notes = start(tasks, text_column="body", label_column="Topic")
    row = project.export().iloc[0]
    assert row[["id", "text", "label", "user_label"]].tolist() == ["T-1", "Late again", "Post", "a guess"]
    assert "Left out the answers to 'sentiment'" in notes


def test_spans_go_by_their_offsets():
    none = choice("Unanswerable", control="flag", target="text")
    answers = {
        "Who?": [by(1, span(1, 5))],
        "What?": [by(1, span(6, 13)), by(2, span(6, 10)), by(3, none)],
        "Why?": [by(1, none)],
        "Both?": [by(1, span(2, 5), none)],
        "Outside?": [by(1, span(2, 500))],
    }
    tasks = [task({"ask": question, "text": CONTEXT}, *given) for question, given in answers.items()]
    with pytest.raises(AlloopError, match="--task qa"):
        start(tasks)
    project, notes = start(tasks, task="qa")
    assert labels(project, "question", "answer") == {"Who?": "Ann", "What?": "came\nat", "Why?": "No answer"}
    assert "both a span and" in notes
    assert "not within the context" in notes
    assert project.add("export.json").labels == 0


@pytest.mark.parametrize("name", ["min.json", "min.csv"])
def test_a_flat_export_has_a_row_for_each_annotation(name):
    answers = [(1, "Good"), (1, "Good"), (1, "Bad"), (2, {"choices": ["Good", "Bad"]})]
    rows = [
        {"review": f"text {number}", "id": number, "mood": answer, "annotator": n, "annotation_id": n}
        | {"created_at": MARCH, "lead_time": 1.5}
        for n, (number, answer) in enumerate(answers, 1)
    ]
    save(rows, "min.json")
    pd.DataFrame(rows).map(lambda v: json.dumps(v) if isinstance(v, dict) else v).to_csv(
        "min.csv", index=False
    )
    assert "--label-column" in Project("texts").init(name, text_column="review").notes[0]
    project = Project("project")
    added = project.init(name, label_column="mood", test_size=0)
    assert (added.labels, labels(project)) == (3, {"text 1": "Good"})
    assert "several classes" in " ".join(added.notes)


def test_a_simulation_takes_the_majority_for_the_truth():
    votes = [(1, "Bad"), (2, "Good"), (3, "Good")]
    tasks = [task(f"text {n}", *(by(who, choice(name)) for who, name in votes)) for n in range(10)]
    oracle = Oracle.read(Settings(), Path(save([*tasks, task("open")])))
    assert oracle.pool["value"].map(oracle.task.classes.names).tolist() == ["Good"] * 10


def test_tasks_without_annotations_are_unlabeled_items():
    assert Project("a").init(save([task({"body": "one"}), task({"body": "two"})])).items == 2
    assert Project("b").init(save([{"data": {"text": "one"}}])).items == 1


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task("a"), {"text": "b"}], "item 2 has no object `data`"),
        ([task("a", id=4, annotations="many")], "task 4: `annotations` should be an array"),
        ([task("a", by(1, result=[3]))], "`result` should be an array"),
    ],
)
def test_a_damaged_export_is_named(tasks, message):
    with pytest.raises(AlloopError, match=message):
        start(tasks)
