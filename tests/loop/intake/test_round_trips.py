"""An export changes nothing in its own project but what was edited, and a new one keeps its test items."""

import json
import shutil
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.loop.store import Store
from alloop.store.folder import Folder
from alloop.store.names import ItemState
from alloop.store.schema import ROUTING, ROUTING_SCHEMA
from alloop.store.tables import to_arrow, write_parquet
from tests.support.campaign import QUICK_ENCODERS

EXPORTS = [
    *(("classification", f"out.{ending}", None) for ending in ("csv", "xlsx", "parquet", "ris")),
    ("pairs", "out.tsv", None),
    ("multilabel", "out.jsonl", None),
    ("multilabel", "out.csv", "columns"),
    ("qa", "out.csv", None),
    ("qa", "out.json", None),
    *(("questions", f"out.{ending}", None) for ending in ("csv", "tsv", "xlsx", "json", "jsonl", "parquet")),
    ("ner", "out.csv", None),
    ("ner", "out.conll", None),
    ("ner", "out.jsonl", "tokens"),
    ("ner", "out.json", "label-studio"),
    ("ner", "out.jsonl", "doccano"),
    ("ner", "out.jsonl", "prodigy"),
]
SIZE = 20
TEXTS = [f"={n}: Ann's  trip,\r\n\r\nto (New York) and back again today." for n in range(SIZE)]


def answer(task, text, other=False):
    """A row's label, or an `other` one."""
    start = text.index("New York")
    return {
        "multilabel": ["rail"] if other else ["road", "by air"],
        "qa": "Ann" if other else "New York",
        "questions": "Ann's trip; today" if other else "(New York)",
        "ner": [[start, start + 8, "PERSON" if other else "BIG CITY"], [start + 4, start + 8, "PERSON"]],
    }.get(task, "rail" if other else "by air")


def options(task):
    """The arguments of `init` for a quick project."""
    asked = {"questions": {"place": "Where to?"}} if task == "questions" else {}
    return {"task": task, "encoder": QUICK_ENCODERS[task]} | asked


def build(folder, task):
    """A project with awkward texts in columns of the user's, and a copy in which item 007 is corrected."""
    rows = pd.DataFrame({"ref": [f"{n:03}" for n in range(SIZE + 1)], "body": [*TEXTS, TEXTS[0]]})
    rows["answered"] = [answer(task, text, other=n == 1) for n, text in enumerate(rows["body"])]
    rows["asked"] = "Where to, " + rows["body"].str[:3]
    rows.to_json(folder / "in.jsonl", orient="records", lines=True)
    project = Project(folder / "project")
    project.init(
        folder / "in.jsonl",
        **options(task),
        id_column="ref",
        label_column="answered",
        text_column=["asked", "body"] if task in ("qa", "pairs") else "body",
        test_size=4,
    )
    edited = Project(shutil.copytree(project.folder, folder / "edited"))
    column = {"multilabel": "labels", "qa": "answer", "ner": "entities", "questions": "place"}.get(
        task, "label"
    )
    (folder / "edit.jsonl").write_text(json.dumps({"id": "007", column: answer(task, TEXTS[7], other=True)}))
    assert edited.add(folder / "edit.jsonl").labels == 1
    for each in (project, edited) if task in ("ner", "multilabel") else ():
        each.add_classes("LATE ONE")
    return project, edited


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    once = cache(lambda task: build(tmp_path_factory.mktemp(task), task))
    return lambda task: [Project(shutil.copytree(each.folder, each.folder.name)) for each in once(task)]


def answers(project):
    labeled = pd.read_parquet(project.folder / "labeled.parquet")
    return labeled.filter(["id", "split", "label", "labels", "entities", "answers", "spans"]).to_json()


def splits(project):
    """By the number in each item's text."""
    labeled = pd.read_parquet(project.folder / "labeled.parquet")
    return dict(zip(labeled.iloc[:, 1].str.extract(r"(\d+)")[0], labeled["split"], strict=True))


@pytest.mark.parametrize(("task", "out", "layout"), EXPORTS)
def test_an_export_brings_back_only_its_edit_and_starts_a_project(built, task, out, layout):
    project, edited = built(task)
    edited.export(out, layout=layout)
    added = project.add(out)
    assert (added.rows, added.labels, answers(project)) == (0, 1, answers(edited))

    again = Project("again")
    again.init(out, **options(task))
    assert splits(again) == splits(edited) and "test" in splits(again).values()
    assert json.loads((again.folder / "project.json").read_text())["own_test"]
    if task == "questions":
        assert answers(again) == answers(edited)
    if task == "ner":
        assert {len(each) for each in pd.read_parquet(again.folder / "labeled.parquet")["not_asked"]} == {1}


@pytest.mark.parametrize(("out", "layout"), [("out.conll", None), ("out.jsonl", "prodigy")])
def test_an_older_export_undoes_no_correction(built, stored, out, layout):
    project, edited = built("ner")
    project.export(out, layout=layout)
    Path(out).write_text(Path(out).read_text().replace('{"id"', '{"a field of my own": 1, "id"'))
    before = stored(edited)
    assert "older copy" in " ".join(edited.add(out).notes) and stored(edited) == before


def without_headings(name):
    return "\n\n".join(each for each in Path(name).read_text().split("\n\n") if "DOCSTART" not in each)


def test_a_conll_file_with_no_headings_finds_its_items(built):
    project, edited = built("ner")
    edited.export("out.conll")
    Path("bare.conll").write_text(without_headings("out.conll"))
    added = project.add("bare.conll")
    assert (added.rows, added.labels, answers(project)) == (0, 1, answers(edited))


def test_texts_that_differ_only_in_spacing_are_told_apart_or_refused():
    project = Project("project")
    rows = {"id": ["a", "b"], "text": ["Hi, Ann", "Hi,  Ann"], "entities": ["Ann = PERSON", "(none)"]}
    project.init(pd.DataFrame(rows), task="ner", encoder="ngram", test_size=0)
    project.export("out.conll")
    assert project.add("out.conll").labels == 0
    Path("out.conll").write_text(Path("out.conll").read_text().replace("Hi\tO", "Hi\tB-PERSON", 1))
    with pytest.raises(AlloopError, match="any of the ids 'a', 'b'"):
        project.add("out.conll")


def test_the_models_tags_never_come_back_as_a_persons():
    project, texts = Project("project"), [f"Trip {n} goes to Paris." for n in range(30)]
    rows = pd.DataFrame({"text": texts, "entities": ["Paris = PLACE"] * 20 + [None] * 10})
    project.init(rows, task="ner", encoder="ngram", test_size=5)
    store = Store(Folder(project.folder))
    routed = store.snapshot.having(ItemState.UNLABELED).assign(value="16:21:1", confidence=1.0, route="auto")
    with store.change() as change:
        store.state.routing = "The model has the rest."
        write_parquet(to_arrow(routed, ROUTING_SCHEMA), change.stage(ROUTING))
    assert len(project.export("all.conll", finished=True)) == 30
    Path("bare.conll").write_text(without_headings("all.conll"))
    assert [project.add(name).labels for name in ("all.conll", "bare.conll")] == [0, 0]
    assert Project("again").init("all.conll", task="ner", encoder="ngram").labels == 20


@pytest.mark.parametrize("keywords", ["Alloop:Rail", "alloop: by air\nKW  - alloop: rail"])
def test_a_changed_keyword_is_a_correction(built, keywords):
    project, _ = built("classification")
    project.export("out.ris")
    head, _, tail = Path("out.ris").read_text().rpartition("alloop: by air")
    Path("out.ris").write_text(head + keywords + tail)
    assert project.add("out.ris").labels == 1
    assert project.export().query("label == 'rail'")["id"].tolist() == ["000", "001", "020"]


def test_two_new_keywords_are_refused_and_an_earlier_note_keeps_its_test_item():
    def record(n, picked_by, *labels):
        note = json.dumps({"id": str(n), "label": "a", "picked_by": picked_by})
        words = "".join(f"KW  - alloop: {label}\n" for label in labels)
        return f"TY  - JOUR\nTI  - Title {n}\nAB  - Words.\n{words}N1  - alloop {note}\nER  - \n"

    Path("old.ris").write_text(record(1, "test", "a") + record(2, "audit", "b") + record(3, "given"))
    project = Project("project")
    project.init("old.ris", encoder="ngram")
    assert project.export()[["label", "split"]].to_numpy().tolist() == [
        ["a", "test"],
        ["b", "audit"],
        ["a", "train"],
    ]
    Path("two.ris").write_text(record(1, "test", "b", "c"))
    with pytest.raises(AlloopError, match="line 1: the record has the labels 'b', 'c'"):
        project.add("two.ris")


@pytest.fixture
def padded_export():
    """A project whose ids have leading zeros, and its export, with some test items."""
    rows = pd.DataFrame({"id": [f"{n:03d}" for n in range(40)], "text": [f"text {n}" for n in range(40)]})
    project = Project("padded")
    project.init(rows.assign(label=["a", "b"] * 20), encoder="ngram")
    export = project.export()
    assert "test" in set(export["split"])
    return project, export


def test_an_export_whose_ids_lost_their_zeros_corrects_the_same_items(padded_export):
    project, export = padded_export
    edited = export.assign(label=export["label"].mask(export["id"] == "007", "a"))
    edited.assign(id=edited["id"].astype(int)).to_csv("saved.csv", index=False)
    added = project.add("saved.csv")
    assert (added.rows, added.labels) == (0, 1)
    assert project.export()[["id", "label", "split"]].equals(edited[["id", "label", "split"]])


def test_a_short_id_with_another_text_is_a_new_item(padded_export):
    project, _ = padded_export
    assert project.add(pd.DataFrame({"id": ["7"], "text": ["another text"], "label": ["a"]})).items == 1
    assert project.export().set_index("id")["label"][["7", "007"]].tolist() == ["a", "b"]


@pytest.mark.parametrize("split", ["test", "dev", "audit"])
def test_a_known_text_under_a_new_id_can_be_marked_for_a_split(padded_export, split):
    project, export = padded_export
    text = export.loc[export["split"] == "train", "text"].iloc[0]
    assert project.add(pd.DataFrame({"id": ["new"], "text": [text], "split": [split]})).rows == 1
    after = project.export()
    assert (
        after.loc[after["text"] == text, "split"].tolist()
        == ["audit" if split == "audit" else "held out"] * 2
    )
