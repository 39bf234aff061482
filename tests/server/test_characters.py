"""Nothing is sent that PostgreSQL, UTF-8 or XML would refuse."""

import json

import pandas as pd

from alloop import Project
from alloop.studio.client import Client
from alloop.studio.server import find_server
from tests.support.helpers import choice, configure


def test_no_nul_reaches_the_server(studio):
    names = ["a\0b", "a\x01b"]
    rows = pd.DataFrame(
        {
            "id": [f"id\0{n}" for n in range(28)],
            "text": [f"text\0{n}" for n in range(28)],
            "no\0te": "cell\0",
            "label": [*names * 12, *[None] * 4],
        }
    )
    project = Project("project")
    project.init(rows, encoder="ngram", test_size=0)
    shown = {"title": "My\0title", "instructions": "Read\0this", "descriptions": {names[0]: "first\0"}}
    configure(project, "annotation", show_columns=["id", "no\0te"], blind_share=0, **shown)
    project.retrain()
    project.acquire(2)
    project.rename_class(names[1], "c\0")
    queue = studio.project_id(project)
    tasks = studio.tasks(project)
    project.review(1)

    forms = [studio.call("GET", f"projects/{each}/") for each in (queue, studio.project_id(project))]
    held = json.dumps([forms, tasks, studio.tasks(project)])
    assert "\\u0000" not in held
    assert "no\ufffdte: cell\ufffd" in tasks[0]["data"]["details"] and "Second look" in held

    for task, stored in zip(tasks, ["a␀b", "a␁b"], strict=False):
        assert stored in forms[0]["label_config"]
        studio.annotate(task, choice(stored))
    assert project.pull().new == 2
    assert project.classes().classes == {names[0]: 13, "c\0": 13}


def test_no_lone_surrogate_reaches_the_server(studio):
    client, half = Client(find_server()), "a\udcffb"  # as Python reads a folder's name that is not UTF-8
    form = f'<View><Header value="{half}"/><Text name="text" value="$text"/></View>'
    link = client.create_project(half, "", form, half)
    client.import_tasks(link, [{"data": {"text": half}}])
    made = studio.call("GET", f"projects/{link.project_id}/")
    assert made["title"] == made["expert_instruction"] == client.tasks(link)[0]["data"]["text"] == "a\ufffdb"
    assert "a\ufffdb" in made["label_config"]
