"""Kills and failed requests lose nothing on the server, and a project keeps no token."""

import json
import time
from itertools import count
from pathlib import Path

import httpx
import pandas as pd
import pytest

from alloop import AlloopError
from alloop.studio import client
from tests.support.crashes import KILLED, Scene, kill_at_each_write, small_project
from tests.support.helpers import choice, labels, use_server
from tests.support.proxy import fault_proxy


@pytest.fixture
def small(messages):
    return small_project(messages)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("alloop.annotation.label_studio.sending.SETTLE_SECONDS", 0.05)


@pytest.fixture
def proxied(studio, monkeypatch):
    """alloop reaches the real server through a proxy, whose `fault` a test may set."""

    class Proxy:
        fault = staticmethod(lambda method, path: None)

    with fault_proxy(studio.url, lambda method, path: Proxy.fault(method, path)) as url:
        use_server(monkeypatch, url, studio.login.token)
        yield Proxy


def studio_scene(command, studio, project):
    marker = json.loads((project.folder / "project.json").read_text())["uid"]

    def ours():
        listed = studio.call("GET", "projects/", params={"page_size": 5, "include": "id,description"})
        return [found["id"] for found in listed["results"] if marker in (found["description"] or "")]

    def tasks():
        queries = (
            {"project": number, "include": "data,total_annotations", "fields": "all"} for number in ours()
        )
        return [studio.call("GET", "tasks/", params=query)["tasks"] for query in queries]

    def forget():
        for number in ours():
            studio.call("DELETE", f"projects/{number}/")

    if command == "acquire":
        return Scene(["acquire", "--k", 4, "--control", 1], project.folder, forget, tasks)
    project.acquire(4, control=1)
    for task in studio.tasks(project)[:3]:
        studio.annotate(task, choice("billing"))
    return Scene([command], project.folder, server=tasks)


@pytest.mark.parametrize("command", ["acquire", "pull"])
def test_a_kill_at_each_write_with_the_server(studio, small, cli, command):
    kill_at_each_write(studio_scene(command, studio, small), cli)


@pytest.mark.parametrize("command", ["acquire", "pull", "retrain"])
def test_a_kill_at_each_request(studio, proxied, small, cli, command):
    """The server does what was asked, and the answer never arrives. Before a request is after the last."""
    scene, passing = studio_scene(command, studio, small), proxied.fault
    expected = scene.expected(cli)
    for nth in count(1):
        requests, victims = count(1), []

        def fault(method, path, nth=nth, requests=requests, victims=victims):
            return (True, lambda: victims[0].kill()) if next(requests) == nth else None

        proxied.fault = fault
        victims.append(scene.victim())
        code, output = victims[0].wait()
        proxied.fault = passing
        if code != KILLED:
            assert (code, nth > 4) == (0, True), output
            return
        assert scene.finish(cli) == expected, f"killed at request {nth}"


FAULTS = {
    "504 after success": ((True, 504), "504"),
    "too many requests": ((False, 429), "429"),
    "dropped": ((True, lambda: None), "cannot be reached"),
    "time-out": ((True, lambda: time.sleep(3)), "did not answer in time"),
    "expired token": ((False, 401), "refused the token"),
}


@pytest.mark.parametrize(
    ("command", "step"), [("acquire", "/import"), ("pull", "annotations%2Cdraft_exists")]
)
def test_failed_requests(studio, proxied, small, cli, monkeypatch, command, step):
    scene, passing = studio_scene(command, studio, small), proxied.fault
    expected = scene.expected(cli)
    for name, (fault, message) in FAULTS.items():
        scene.set_up()
        proxied.fault = lambda method, path, fault=fault: fault if step in path else None
        with monkeypatch.context() as patch:
            if name == "time-out":
                patch.setattr(client, "TIMEOUT", httpx.Timeout(2.5))
            error = cli(*scene.words, "-C", "run", code=1).stderr
        assert message in error and error.count("\n") == 1 and studio.login.token not in error, name
        proxied.fault = passing
        assert scene.finish(cli) == expected, name


def test_task_ids_that_are_used_again(studio, small):
    small.acquire(2, control=1)
    old = studio.tasks(small)
    studio.annotate(old[1], choice("billing"))
    small.pull()
    for task in old:
        studio.call("DELETE", f"tasks/{task['id']}/")
    small.acquire(2, control=1)
    new = studio.tasks(small)
    assert [task["id"] for task in new] == [task["id"] for task in old]
    studio.annotate(new[1], choice("appointment"))
    assert small.pull().removed == 0
    assert [labels(small)[tasks[1]["data"]["text"]] for tasks in (old, new)] == ["billing", "appointment"]


def test_the_token_is_kept_nowhere(studio, small, cli):
    said = [cli("acquire", "--k", 4, "-C", "start", "--json").output]
    studio.annotate(studio.tasks(small)[0], choice("billing"))
    for words in (
        ["retrain"],
        ["status", "--json"],
        ["report"],
        ["studio", "status", "--json"],
        ["withdraw"],
    ):
        said.append(cli(*words, "-C", "start").output)
    files = [*small.folder.rglob("*"), Path(studio.home, "studio/server.log")]
    said += [pd.read_parquet(path).to_csv() for path in files if path.suffix == ".parquet"]
    said += [path.read_bytes().decode("latin-1") for path in files if path.is_file()]
    assert not any(studio.login.token in text for text in said)


def test_someone_elses_project_names_no_server_and_runs_no_code(studio, small):
    small.acquire(3)
    asked = []
    with fault_proxy(studio.url, lambda method, path: asked.append(path) or (False, 404)) as theirs:
        state = small.folder / "project.json"
        state.write_text(state.read_text().replace('"server": "local"', f'"server": "{theirs}"'))
        with pytest.raises(AlloopError, match="LABEL_STUDIO_URL"):
            small.pull()
        small.acquire(3)
    assert asked == []

    trap = small.folder / "encoder"
    trap.mkdir()
    (trap / "trap.py").write_text("open('ran', 'w').close()\n")
    classes = dict.fromkeys(("AutoConfig", "AutoModel"), "trap.Trap") | {"AutoTokenizer": ["trap.Trap", None]}
    (trap / "config.json").write_text(json.dumps({"model_type": "trap", "auto_map": classes}))
    settings = small.folder / "alloop.toml"
    settings.write_text(settings.read_text().replace('encoder = "ngram"', 'encoder = "encoder"'))
    with pytest.raises(AlloopError, match="could not be loaded"):
        small.retrain(pull=False)
    assert not Path("ran").exists()
