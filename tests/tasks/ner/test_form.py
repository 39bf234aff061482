"""How the form's results are read as entities, without a browser."""

import json
from pathlib import Path

import pytest

from alloop import Project
from alloop.errors import InvalidAnswerError
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.ner.entities import entities_of


def entity(start, end, name):
    value = {"start": start, "end": end, "labels": ["PLACE"]}
    return {"id": name, "from_name": "entities", "to_name": "text", "origin": "manual", "value": value}


@pytest.mark.parametrize(
    ("name", "revision", "kept"),
    [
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
    form = task_class("ner")(Settings(task="ner"), {"1": "PLACE"}).form
    assert [each[:2] for each in entities_of(form.from_result(result, item))] == kept
    with pytest.raises(InvalidAnswerError, match="only spaces"):
        form.from_result(result[2:], item)

    Path("export.json").write_text(json.dumps([{"data": item, "annotations": [{"result": result}]}]))
    Project("again").init("export.json", task="ner", encoder="ngram", test_size=0)
    assert [(each["start"], each["end"]) for each in Project("again").export()["entities"][0]] == kept
