"""Work that an annotator has begun, whoever they are, is never deleted and never a label."""

import secrets

import httpx
import pytest

from alloop import Project
from alloop.studio.client import Client
from tests.support.helpers import choice, configure, labels


@pytest.fixture(scope="module")
def colleague(running_server):
    """The headers of someone other than the token's owner."""
    email = f"{secrets.token_hex(4)}@example.com"
    password = secrets.token_hex(10)
    invitation = running_server.call("GET", "invite")["token"]
    with httpx.Client(base_url=running_server.api.base_url, trust_env=False, timeout=60) as web:
        web.get(page := f"/user/signup/?token={invitation}")
        form = {"email": email, "password": password, "csrfmiddlewaretoken": web.cookies["csrftoken"]}
        assert web.post(page, data=form).is_redirect
        return {"Authorization": f"Token {web.get('/api/current-user/token').json()['token']}"}


def begin(studio, task, headers=None):
    studio.call("POST", f"tasks/{task['id']}/drafts", json={"result": choice("billing")}, headers=headers)


def ids(tasks):
    return [task["id"] for task in tasks]


def test_withdraw_leaves_what_anyone_has_begun(studio, colleague, make_project, monkeypatch):
    project, delete = make_project(), Client.delete_tasks
    project.acquire(4, control=1)
    early, late, *_ = studio.tasks(project)
    begin(studio, early, colleague)
    assert studio.tasks(project)[0]["drafts"] == []  # which is why the list of drafts cannot tell

    def begin_first(client, link, chosen, **options):
        if chosen:
            begin(studio, late, colleague)
        delete(client, link, chosen, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "delete_tasks", begin_first)
        withdrawn = project.withdraw()
    assert withdrawn.items == 4 and "that someone has begun" in withdrawn.notes[0]
    assert ids(studio.tasks(project)) == ids([early, late])
    studio.call(
        "POST", f"tasks/{early['id']}/annotations/", json={"result": choice("billing")}, headers=colleague
    )
    assert project.pull().new == 1


def test_of_two_copies_the_begun_one_stays(studio, colleague, make_project):
    project = make_project()
    project.acquire(1, control=1)
    [first] = studio.tasks(project)
    studio.call("POST", f"projects/{studio.project_id(project)}/import", json=[{"data": first["data"]}])
    second = studio.tasks(project)[1]
    begin(studio, second, colleague)
    assert project.pull().out == 1
    assert ids(studio.tasks(project)) == [second["id"]]


def test_other_peoples_tasks_are_no_copies_of_each_other(studio, make_project):
    project = make_project()
    project.acquire(1, control=1)
    theirs = [{"text": text, "round": 2, "details": ""} for text in ("one", "two")]
    studio.call("POST", f"projects/{studio.project_id(project)}/import", json=theirs)
    configure(project, "annotation", overlap=1)
    project.acquire(1, control=1)
    assert [task["overlap"] for task in studio.tasks(project)] == [1, 1, 1, 2]


def test_starting_from_a_project_with_drafts(studio, colleague, cli):
    form = """<View><Text name="text" value="$text"/><Choices name="label" toName="text">
        <Choice value="billing"/><Choice value="other"/></Choices></View>"""
    theirs = studio.call("POST", "projects/", json={"title": "Theirs", "label_config": form})["id"]
    texts = [{"text": f"text {number}"} for number in range(4)]
    made = studio.call("POST", f"projects/{theirs}/import?return_task_ids=true", json=texts)["task_ids"]
    tasks = [{"id": number} for number in made]
    studio.annotate(tasks[0], choice("billing"))
    studio.annotate(tasks[1], choice("other"))
    begin(studio, tasks[2])
    begin(studio, tasks[3], colleague)
    said = cli("init", "--from-studio", theirs, "--encoder", "ngram", "--test-size", 0, "-C", "ours").output
    assert "Left out 2 drafts" in said
    assert labels(Project("ours")) == {"text 0": "billing", "text 1": "other"}
