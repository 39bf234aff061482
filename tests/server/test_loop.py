"""The loop against a real Label Studio."""

import socket
from collections import Counter
from datetime import timedelta
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

from alloop import AlloopError, Project
from alloop.annotation.label_studio import sending
from alloop.studio.client import Client
from tests.support.helpers import choice, labels, said, use_server
from tests.support.proxy import fault_proxy


def test_two_rounds(studio, make_project, messages):
    project, truth = make_project(test_size=20), dict(messages[["text", "label"]].to_numpy())
    project.acquire(30)
    first = studio.tasks(project)
    assert len(first) == 30
    assert all(
        set(task["data"]) == {"text", "details", "key", "round"} and not task["predictions"] for task in first
    )
    for task in first[:25]:
        studio.annotate(task, choice(truth[task["data"]["text"]]), lead_time=2.5)

    result = project.retrain()
    assert (result.pulled.new, result.pulled.out) == (25, 5)
    assert result.labels + result.test_items == 25
    assert labels(project) == {task["data"]["text"]: truth[task["data"]["text"]] for task in first[:25]}
    log = pd.read_parquet(project.folder / "annotations.parquet")
    assert set(zip(log["annotator"], log["seconds"], strict=True)) == {(studio.login.username, 2.5)}

    assert "Round 1 is still open: 5 items" in " ".join(project.acquire(30).notes)
    tasks = studio.tasks(project)
    assert len({task["data"]["key"] for task in tasks}) == 60
    batch = pd.read_parquet(project.folder / "rounds/0002/batch.parquet").set_index("key")
    assert [task["data"]["key"] for task in tasks[30:]] == list(batch.index)
    offered = Counter(
        (batch["arm"][task["data"]["key"]] == "test", bool(task["predictions"])) for task in tasks[30:]
    )
    assert offered[True, True] == 0
    assert offered[False, True] > offered[False, False] > 0
    assert {prediction["score"] for task in tasks for prediction in task["predictions"]} == {None}
    assert studio.call("GET", f"projects/{studio.project_id(project)}/")["model_version"] == "alloop"


def test_an_audit_goes_out_without_suggestions_and_a_skip_counts_against_it(studio, trained):
    said = trained.predict().set_index("id")["prediction"]
    texts = pd.read_parquet(trained.folder / "pool.parquet").set_index("id")["text"]
    said = dict(zip(texts[said.index], said, strict=True))
    trained.route(target_accuracy=0.5, audit=True, send=True)
    skipped, *answered = tasks = studio.tasks(trained)
    assert len(tasks) == 50 and not any(task["predictions"] for task in tasks)
    studio.annotate(skipped, [], was_cancelled=True)
    for task in answered[:19]:
        studio.annotate(task, choice(said[task["data"]["text"]]))
    trained.pull()
    statement = trained.route(human_share=0).attrs["statement"]
    assert "50 audit items: the model would label 50 of them, and get 31 wrong" in statement


def test_only_real_answers_become_labels(studio, make_project):
    project = make_project()
    project.acquire(6)
    good, skipped, empty, unknown, drafted, _ = studio.tasks(project)
    studio.annotate(good, choice("billing"))
    studio.annotate(skipped, choice("billing"), was_cancelled=True)
    studio.annotate(empty, [])
    studio.annotate(unknown, choice("biling"))
    studio.call("POST", f"tasks/{drafted['id']}/drafts", json={"result": choice("billing")})
    studio.call("POST", f"projects/{studio.project_id(project)}/import", json=[{"text": "not from alloop"}])

    pulled = project.pull()
    assert (pulled.new, pulled.skipped, pulled.out) == (1, 3, 2)
    assert labels(project) == {good["data"]["text"]: "billing"}
    assert "'biling' is not a class" in " ".join(pulled.notes)
    assert "1 task that alloop did not send" in " ".join(pulled.notes)


def test_ground_truth_and_rejections_on_the_server(studio, make_project):
    project = make_project(pd.DataFrame({"text": ["one", "two"]}), labels=["a", "b"], test_size=0)
    project.acquire(2, control=1)
    starred, rejected = sorted(studio.tasks(project), key=lambda task: task["data"]["text"])
    first, doomed = (studio.annotate(task, choice("a")) for task in (starred, rejected))
    studio.annotate(starred, choice("b"))
    project.pull()
    assert labels(project) == {"one": "b", "two": "a"}
    studio.call("PATCH", f"annotations/{first['id']}/", json={"ground_truth": True})
    studio.call("PATCH", f"annotations/{doomed['id']}/", json={"last_action": "rejected"})
    assert "A reviewer rejected it" in said(project.pull())
    assert labels(project) == {"one": "a"}


def test_edits_and_deletions(studio, make_project, stored):
    project = make_project()
    project.acquire(5)
    edited, unanswered_again, twice, deleted, discarded = tasks = studio.tasks(project)
    made = [studio.annotate(task, choice("billing")) for task in tasks[:4]]
    assert project.pull().new == 4
    before = stored(project)
    assert project.pull().new == 0
    assert stored(project) == before

    studio.call("PATCH", f"annotations/{made[0]['id']}/", json={"result": choice("referral")})
    studio.call("DELETE", f"annotations/{made[1]['id']}/")
    studio.annotate(twice, choice("appointment"))
    for task in (deleted, discarded):
        studio.call("DELETE", f"tasks/{task['id']}/")
    project.acquire(2)  # these take the ids of the two deleted tasks
    assert {task["id"] for task in studio.tasks(project)[-2:]} == {deleted["id"], discarded["id"]}

    pulled = project.pull()
    assert (pulled.changed, pulled.removed, pulled.skipped, pulled.out) == (2, 1, 1, 3)
    kept = {
        edited["data"]["text"]: "referral",
        twice["data"]["text"]: "appointment",
        deleted["data"]["text"]: "billing",
    }
    assert labels(project) == kept
    log = pd.read_parquet(project.folder / "annotations.parquet")
    assert log.loc[log["key"] == unanswered_again["data"]["key"], "event"].tolist() == ["label", "delete"]


def test_a_deleted_project_loses_no_label(studio, make_project):
    project = make_project()
    project.acquire(4)
    task = studio.tasks(project)[0]
    studio.annotate(task, choice("billing"))
    project.pull()
    studio.call("DELETE", f"projects/{studio.project_id(project)}/")

    assert "3 unanswered items went back to the pool" in " ".join(project.pull().notes)
    assert labels(project) == {task["data"]["text"]: "billing"}
    assert project.status().unlabeled == 599
    project.acquire(4)
    assert len(studio.tasks(project)) == project.pull().out == 4


@pytest.mark.parametrize(
    ("step", "nth", "reaches_server"),
    [("POST /api/projects/?", 1, True), ("/import", 2, True), ("/import", 2, False), ("PATCH", 1, False)],
)
def test_a_push_cut_off_leaves_exactly_k_tasks(studio, trained, monkeypatch, step, nth, reaches_server):
    monkeypatch.setattr(sending, "IMPORT_TASKS", 10)
    monkeypatch.setattr(sending, "SETTLE_SECONDS", 0.1)
    projects_before = studio.call("GET", "projects/")["count"]
    seen = []

    def fault(method, path):
        if step in f"{method} {path}?":
            seen.append(path)
            return (reaches_server, 504) if len(seen) == nth else None
        return None

    with fault_proxy(studio.url, fault) as url:
        use_server(monkeypatch, url, studio.login.token)
        with pytest.raises(AlloopError, match=r"504.*Run the command again"):
            trained.acquire(25)
        assert trained.acquire(25).round == 1
    tasks = studio.tasks(trained)
    assert len(tasks) == len({task["data"]["key"] for task in tasks}) == 25
    assert studio.call("GET", "projects/")["count"] == projects_before + 1
    assert studio.call("GET", f"projects/{studio.project_id(trained)}/")["model_version"] == "alloop"


def test_a_cut_off_batch_can_be_finished_in_a_file(studio, make_project, monkeypatch):
    project = make_project()
    with fault_proxy(studio.url, lambda method, path: (False, 504) if "/import" in path else None) as url:
        use_server(monkeypatch, url, studio.login.token)
        with pytest.raises(AlloopError, match="504"):
            project.acquire(5)
        assert project.acquire(5, to="batch.csv").round == 1
        pulled = project.pull()
    assert (pulled.skipped, pulled.out) == (0, 5)


def test_an_import_that_lands_late_is_undone_but_no_answer_with_it(studio, make_project):
    project = make_project()
    project.acquire(3)
    twins = [{"data": task["data"]} for task in studio.tasks(project)]
    studio.call("POST", f"projects/{studio.project_id(project)}/import", json=twins)
    answered = studio.tasks(project)[-1]
    studio.annotate(answered, choice("billing"))
    assert project.pull().new == 1
    assert len(studio.tasks(project)) == 3
    assert answered["id"] in [task["id"] for task in studio.tasks(project)]


def test_personal_access_token(studio, make_project, monkeypatch):
    with httpx.Client(base_url=studio.url, trust_env=False, timeout=60) as web:
        web.get("/user/login/")
        form = {"email": studio.login.username, "password": studio.login.password}
        web.post("/user/login/", data=form | {"csrfmiddlewaretoken": web.cookies["csrftoken"]})
        headers = {"X-CSRFToken": web.cookies["csrftoken"]}
        token = web.post("/api/token/", headers=headers).json()["token"]
        try:
            use_server(monkeypatch, studio.url + "/", token)
            project = make_project()
            project.acquire(3)
            studio.annotate(studio.tasks(project)[0], choice("billing"))
            assert project.pull().new == 1
        finally:
            web.post("/api/token/blacklist/", json={"refresh": token}, headers=headers)
    with pytest.raises(AlloopError, match="refused the token"):
        project.pull()
    assert not any(
        token.encode() in path.read_bytes() for path in project.folder.rglob("*") if path.is_file()
    )


def test_a_bad_server_or_token_changes_nothing(studio, make_project, monkeypatch, stored, cli):
    project = make_project()
    before = stored(project)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, token, message in [
            (studio.url, "f" * 40, "refused the token"),
            (f"http://127.0.0.1:{closed.getsockname()[1]}", "f" * 40, "cannot be reached"),
            (studio.url + "/projects/1", studio.login.token, "does not answer like Label Studio"),
            (studio.url.removeprefix("http://"), "f" * 40, "should be the server's address"),
            (studio.url, "", "LABEL_STUDIO_API_KEY is not set"),
        ]:
            use_server(monkeypatch, url, token)
            error = cli("acquire", "--k", 5, "-C", project.folder, code=1).stderr
            assert message in error
            assert error.count("\n") == 1
            assert not token or token not in error
    assert stored(project) == before


def test_retrain_needs_the_server_only_while_tasks_are_out(studio, trained, monkeypatch):
    trained.acquire(1)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("ALLOOP_HOME", "nowhere")
        with pytest.raises(AlloopError, match=r"not running.*--no-pull"):
            trained.retrain()
        assert trained.retrain(pull=False).pulled is None
    studio.annotate(studio.tasks(trained)[0], choice("billing"))
    trained.pull()
    monkeypatch.setenv("ALLOOP_HOME", "nowhere")
    assert "without a look for late edits" in trained.retrain().notes[0]


def test_the_form_follows_the_settings_and_preannotations_can_be_off(studio, trained):
    trained.acquire(2)
    settings = trained.folder / "alloop.toml"
    text = settings.read_text().replace("preannotate = true", "preannotate = false")
    settings.write_text(text.replace("labels = []", f"labels = {[*trained.status().classes, 'praise']}"))
    trained.acquire(10)
    assert not any(task["predictions"] for task in studio.tasks(trained)[2:])
    form = studio.call("GET", f"projects/{studio.project_id(trained)}/")["label_config"]
    assert 'value="praise"' in form
    assert 'value="billing"' in form


def test_the_local_server_is_private(studio, cli):
    started = cli("studio", "start", "--json").json
    assert (started["url"], started["password"]) == (studio.url, studio.login.password)
    assert studio.login.password not in cli("studio", "status").output
    assert "alloop studio stop" in cli("studio", "start", "--port", 1, code=1).stderr

    folder = Path(started["folder"])
    assert (folder / "login.json").stat().st_mode & 0o077 == 0
    process = psutil.Process(pd.read_json(folder / "process.json", typ="series")["pid"])
    assert {connection.laddr.ip for connection in process.net_connections()} == {"127.0.0.1"}
    with httpx.Client(base_url=studio.url, trust_env=False, timeout=60) as web:
        assert web.get("/heidi-tips/").status_code == 404
        web.get("/user/signup/")
        form = {
            "email": "new@example.com",
            "password": "a long password 1",
            "csrfmiddlewaretoken": web.cookies["csrftoken"],
        }
        assert web.post("/user/signup/", data=form).status_code == 403


def test_demo_leaves_a_batch_open(studio, cli):
    output = cli("demo", "--encoder", "ngram", "--rounds", 2, "--k", 15).output
    assert "synthetic" in output
    assert "alloop studio stop" in output
    assert studio.login.password in output
    project = Project("alloop-demo")
    assert Counter(task["total_annotations"] for task in studio.tasks(project)) == {1: 30, 0: 20}
    assert project.status().model_labels == 30


def test_tasks_are_listed_in_pages_and_only_after_a_change(studio, make_project, monkeypatch):
    monkeypatch.setattr("alloop.studio.client.PAGE", 3)
    project, listings = make_project(), []
    with fault_proxy(
        studio.url, lambda method, path: listings.append(path) if "draft_exists" in path else None
    ) as url:
        use_server(monkeypatch, url, studio.login.token)
        project.acquire(7)
        made = [studio.annotate(task, choice("billing")) for task in studio.tasks(project)]
        assert (project.pull().new, len(listings)) == (7, 3)
        assert (project.pull().new, len(listings)) == (0, 3)
        studio.call("PATCH", f"annotations/{made[0]['id']}/", json={"result": choice("referral")})
        assert project.pull().changed == 1


def test_a_pull_lists_only_what_is_open_or_changed_and_misses_nothing(studio, make_project, monkeypatch):
    monkeypatch.setattr("alloop.studio.client.LONGEST_WRITE", timedelta(seconds=-1))
    project = make_project(
        pd.DataFrame({"text": [f"text {n}" for n in range(12)]}), labels=["a", "b"], test_size=0
    )
    project.acquire(12)
    tasks = studio.tasks(project)
    answers = [studio.annotate(task, choice("a")) for task in tasks[:9]]
    assert project.pull().new == 9

    listed, page = set(), Client._listed

    def watched(*arguments):
        found = page(*arguments)
        listed.update(task["id"] for task in found)
        return found

    monkeypatch.setattr(Client, "_listed", watched)
    studio.call("PATCH", f"annotations/{answers[0]['id']}/", json={"result": choice("b")})
    studio.call("DELETE", f"annotations/{answers[1]['id']}/")
    studio.annotate(tasks[9], choice("b"))
    pulled = project.pull()
    assert (pulled.new, pulled.changed, pulled.removed, pulled.out) == (1, 1, 1, 3)
    assert listed == {task["id"] for task in tasks[:2] + tasks[9:]}

    studio.call("DELETE", f"tasks/{tasks[10]['id']}/")
    assert project.pull().skipped == 1 and len(labels(project)) == 9
