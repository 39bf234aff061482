"""Several annotators on a real Label Studio: overlap, invitations and exclusion."""

import secrets
from pathlib import Path

import httpx
import pandas as pd

from alloop import Project
from tests.support.helpers import choice, configure, labels


def test_their_items_go_to_label_studio_again(studio, make_project):
    project = make_project(test_size=0)
    project.acquire(2)
    answered, skipped = studio.tasks(project)
    studio.annotate(answered, choice("billing"))
    studio.annotate(skipped, [], was_cancelled=True)
    project.pull()
    configure(project, "annotation", excluded=[studio.login.username])
    assert project.pull().out == 0 and not labels(project)
    project.acquire(2)
    again = studio.tasks(project)[2:]
    assert {task["data"]["key"] for task in again} == {answered["data"]["key"], skipped["data"]["key"]}
    assert project.pull().out == 2


def test_only_a_share_goes_to_several(studio, make_project):
    project = make_project()
    configure(project, "annotation", overlap=0.3, overlap_annotators=3)
    project.acquire(30)
    batch = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")
    assert [task["overlap"] for task in studio.tasks(project)] == list(batch["annotators"])
    assert 3 <= (batch["annotators"] == 3).sum() <= 15 and set(batch["annotators"]) == {1, 3}


def test_invitations(studio, cli):
    def logs_in(login):
        with httpx.Client(base_url=studio.url, trust_env=False, timeout=60) as web:
            web.get("/user/login/")
            form = {"email": login["username"], "password": login["password"]}
            return web.post(
                "/user/login/", data=form | {"csrfmiddlewaretoken": web.cookies["csrftoken"]}
            ).is_redirect

    email = f"Cy-{secrets.token_hex(4)}@Example.com"
    first = cli("studio", "invite", email, "--json").json
    assert "--reset" in cli("studio", "invite", email, code=1).stderr
    assert "e-mail address" in cli("studio", "invite", "cy", code=2).stderr
    second = cli("studio", "invite", email, "--reset", "--json").json
    assert logs_in(second) and not logs_in(first)
    assert "not an IPv4 address of this machine" in cli("studio", "start", "--host", "lab", code=2).stderr
    assert "stop` first" in cli("studio", "start", "--host", "127.0.0.2", code=1).stderr


def test_starting_from_a_project_on_the_server(studio, cli):
    form = """<View><Text name="t" value="$body"/><Choices name="topic" toName="t">
        <Choice value="a"/><Choice value="b"/></Choices></View>"""
    theirs = studio.call("POST", "projects/", json={"title": "Theirs", "label_config": form})["id"]
    tasks = [{"body": f"text {number}"} for number in range(4)]
    ids = studio.call("POST", f"projects/{theirs}/import?return_task_ids=true", json=tasks)["task_ids"]
    for task, name, skipped in zip(ids, "aba", [False, False, True], strict=False):
        result = [{"from_name": "topic", "to_name": "t", "type": "choices", "value": {"choices": [name]}}]
        studio.annotate({"id": task}, result, was_cancelled=skipped)
    assert "no project 999999" in cli("init", "--from-studio", 999_999, "-C", "ours", code=1).stderr
    assert not Path("ours").exists()
    cli("init", "--from-studio", theirs, "--encoder", "ngram", "--test-size", 0, "-C", "ours")
    assert labels(Project("ours")) == {"text 0": "a", "text 1": "b"}
    assert [(a.name, a.labels) for a in Project("ours").status().annotators] == [(studio.login.username, 2)]
