"""Kills, failed requests and a full disk. Running the command again finishes the job, and nothing is lost."""

import json
import shutil
import signal
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import choice, labels, use_server
from proxy import fault_proxy
from victim import Victim

from alloop import AlloopError, Project
from alloop.studio import client

KILLED = -signal.SIGKILL


def outcome(folder):
    """All that a finished command must leave the same, however it got there."""
    status = Project(folder).status()
    tables = {
        name: pd.read_parquet(Path(folder, f"{name}.parquet")) for name in ("pool", "labeled", "annotations")
    }
    models = [path.name for path in Path(folder).glob("models/*")]
    return (
        (status.items, status.out, status.rounds, status.open_batches, status.metrics, status.model_is_stale),
        *(table.drop(columns="recorded_at", errors="ignore").to_csv() for table in tables.values()),
        len(models),
    )


@dataclass
class Scene:
    """A command, the state that it starts from, and what it should leave."""

    words: list
    start: Path | None
    reset: object = lambda: None
    server: object = lambda: None

    def set_up(self):
        shutil.rmtree("run", ignore_errors=True)
        if self.start:
            shutil.copytree(self.start, "run")
        self.reset()

    def victim(self, **harm):
        self.set_up()
        return Victim(*self.words, "-C", "run", **harm)

    def finish(self, cli):
        """As a user would: the same command again, unless `status` shows that the batch has gone out."""
        if self.words[0] != "acquire" or [batch.sent for batch in Project("run").status().open_batches] != [
            True
        ]:
            cli(*self.words, "-C", "run")
        return outcome("run"), self.server()

    def expected(self, cli):
        self.set_up()
        return self.finish(cli)


@pytest.fixture
def small(messages):
    rows = messages[:40].assign(label=messages["label"].where(messages.index < 24))
    rows.to_csv("items.csv", index=False)
    messages[40:44].to_csv("more.csv", index=False)
    project = Project("start")
    project.init("items.csv", encoder="ngram", test_size=4)
    return project


@pytest.fixture
def local_scenes(small):
    small.retrain()
    Project("start").add("more.csv")
    return {
        "init": Scene(["init", "items.csv", "--encoder", "ngram"], None),
        "add": Scene(["add", "corrections.csv"], small.folder),
        "retrain": Scene(["retrain"], small.folder),
    }


@pytest.fixture(autouse=True)
def quick(monkeypatch, messages):
    monkeypatch.setattr("alloop.annotation.label_studio.SETTLE_SECONDS", 0.05)
    messages[20:50].assign(label="billing").to_csv("corrections.csv", index=False)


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


def kill_at_each_write(scene, cli):
    expected = scene.expected(cli)
    for nth in count(1):
        code, output = scene.victim(at_write=nth).wait()
        if code != KILLED:
            assert (code, nth > 8) == (0, True), output
            return
        assert scene.finish(cli) == expected, f"killed at write {nth}"


@pytest.mark.parametrize("command", ["init", "add", "retrain"])
def test_a_kill_at_each_write(local_scenes, cli, command):
    kill_at_each_write(local_scenes[command], cli)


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


@pytest.mark.parametrize("command", ["init", "add", "retrain"])
def test_a_full_disk_and_ctrl_c(local_scenes, cli, command):
    scene = local_scenes[command]
    expected = scene.expected(cli)
    for harm in [{"room": 0}, {"room": 3000}, *([{"room": 100_000}] if command == "retrain" else [])]:
        code, output = scene.victim(**harm).wait()
        assert code == 1 and "run the command again" in output and "damaged" not in output, (harm, output)
        assert scene.finish(cli) == expected
    for nth in (3, 12):
        code, output = scene.victim(at_write=nth, by=signal.SIGINT).wait()
        assert code == 130 and "Nothing is lost" in output
        assert scene.finish(cli) == expected


def test_commands_at_once_take_turns_or_say_so(small):
    victims = [Victim("acquire", "--k", 4, "--to", f"batch-{n}.csv", "-C", small.folder) for n in range(3)]
    results = [victim.wait() for victim in victims]
    assert all(code == 0 or "Another alloop command" in output for code, output in results)
    sent = pd.concat(map(pd.read_csv, Path().glob("batch-*.csv")))
    assert (
        sent["id"].is_unique
        and len(sent) == small.status().out == 4 * sum(code == 0 for code, _ in results) > 0
    )


def test_a_damaged_cache_is_rebuilt(make_project, messages, label_round):
    project = make_project(
        messages[:40].drop(columns="label"), labels=sorted(set(messages["label"])), encoder="auto"
    )
    label_round(project, 30)
    before = project.retrain().curve, project.predict()
    files = [path for path in project.folder.glob("cache/**/*") if path.is_file()]
    assert {path.suffix for path in files} == {".shard", ".int8", ".tokenizer", ".vetted", ".json"}
    for number, path in enumerate(files):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-9], content[:-9] + b"123456789"][number % 3])
    assert project.retrain().curve == before[0]
    pd.testing.assert_frame_equal(project.predict(), before[1], atol=1e-3)


def test_a_damaged_table_is_named_and_never_overwritten(small, label_round, stored):
    label_round(small, 8)
    small.retrain()
    small.route(human_share=0.5)
    derived = ("labeled.parquet", "curve.parquet")
    own = [path for path in small.folder.rglob("*.parquet") if path.is_file() and path.name not in derived]
    assert len(own) >= 6
    for path in own:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        before = stored(small)
        with pytest.raises(AlloopError, match=f"{path.name} is damaged"):
            small.export(finished=True) if path.name == "routing.parquet" else small.retrain()
        assert stored(small) == before
        path.write_bytes(whole)


def test_a_lost_part_of_the_log_is_noticed(small, label_round, stored):
    label_round(small, 8)
    sorted(small.folder.glob("annotations.parquet/*"))[-1].unlink()
    before = stored(small)
    with pytest.raises(AlloopError, match=r"part-000002.parquet is damaged or missing"):
        small.retrain()
    assert stored(small) == before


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
