"""How the form's results are read as entities, without a browser."""

import json
from pathlib import Path

import pytest

from alloop import Project
from alloop.annotation.label_studio.entries import annotation_entry
from alloop.errors import InvalidAnswerError
from alloop.files.exports.studio_annotations import read_annotation
from alloop.settings import Settings
from alloop.store.names import Source
from alloop.tasks import task_class
from alloop.tasks.ner.entities import entities_of


def entity(start, end, name):
    value = {"start": start, "end": end, "labels": ["PLACE"]}
    return {"id": name, "from_name": "entities", "to_name": "text", "origin": "manual", "value": value}


@pytest.mark.parametrize(
    ("name", "revision", "kept"),
    [
        ("suggestion_0_for1", 2, [(0, 8)]),
        ("suggestion_0", 2, [(0, 8)]),
        ("suggestion0", 1, [(0, 3), (0, 8)]),  # made with the earlier form, which showed both
        ("suggestion0", 2, [(0, 3), (0, 8)]),  # a draft from it
        ("suggestion_0", 1, [(0, 3), (0, 8)]),  # a page that still has it
    ],
)
def test_a_suggestion_is_replaced_only_where_the_form_hid_it(name, revision, kept):
    stamp = {"from_name": "alloop_form_1", "to_name": "text", "value": {"number": revision}}
    result, item = (
        [entity(0, 3, name), entity(0, 8, "own"), entity(8, 9, "slip"), stamp],
        {"text": "New York is"},
    )
    task = task_class("ner")(Settings(task="ner"), {"1": "PLACE"})
    annotation, sent = (
        read_annotation({"result": result}, 0, "", own_task=True),
        {"key": "k", "id": "1", "round": 1},
    )
    pulled = annotation_entry(task, annotation, "entities", item | sent, Source.LABEL_STUDIO, "ref")
    assert [each[:2] for each in entities_of(pulled.value)] == kept
    with pytest.raises(InvalidAnswerError, match="only spaces"):
        task.form.from_result(result[2:], item)

    Path("export.json").write_text(json.dumps([{"data": item, "annotations": [{"result": result}]}]))
    Project("again").init("export.json", task="ner", encoder="ngram", test_size=0)
    assert [(each["start"], each["end"]) for each in Project("again").export()["entities"][0]] == kept


@pytest.mark.parametrize(("last_id", "stored"), [(1, "0:4:1"), (2, "0:4:1 9:12:2")])
def test_a_suggestion_for_a_class_that_the_page_lacked_is_not_the_persons_answer(last_id, stored):
    classes, item = {"1": "PLACE", "2": "PERSON"}, {"text": "Rome has Ana", "key": "k", "id": "1", "round": 1}
    task = task_class("ner")(Settings(task="ner"), classes)
    suggested = task.form.offer(["0:4:1 9:12:2"], item).result
    stamp = {"from_name": f"alloop_form_{last_id}", "to_name": "text", "value": {"number": 2}}
    annotation = read_annotation({"result": [*suggested, stamp]}, 0, "", own_task=True)
    assert annotation_entry(task, annotation, "entities", item, Source.LABEL_STUDIO, "ref").value == stored

    # The page hides the same suggestions, by the ends of their ids.
    page = task_class("ner")(Settings(task="ner"), dict([*classes.items()][:last_id])).form.config("")
    shown = [f'"{part["id"][part["id"].index("_for") :]}-"' in page for part in suggested]
    assert shown == [True, last_id == 2]
