"""The unattended loop, with an annotator at work in the test's own thread."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from helpers import choice, labels, use_server
from proxy import fault_proxy

from alloop import AlloopError, UsageError
from alloop.loop import watch
from alloop.results import Outlook
from alloop.studio.local import LocalStudio


@pytest.fixture
def watching(studio, monkeypatch):
    said, over = [], Event()

    def sleep(seconds):
        if over.wait(seconds):
            raise KeyboardInterrupt

    monkeypatch.setattr(watch, "sleep", sleep)
    with ThreadPoolExecutor(1) as thread:
        yield lambda project, **options: (
            thread.submit(project.watch, interval=0.2, say=said.append, **options),
            said,
        )
        over.set()


def wait_for(condition, running):
    deadline = time.monotonic() + 300
    while not condition():
        assert not running.done(), running.result()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def answer(studio, project, messages, most):
    truth = dict(messages[["text", "label"]].to_numpy())
    for task in [task for task in studio.tasks(project) if not task["annotations"]][:most]:
        studio.annotate(task, choice(truth[task["data"]["text"]]))


@pytest.fixture
def local(studio):
    """The server, which a test may stop or move. It is put back afterwards."""
    server = LocalStudio()
    yield server
    server.stop()
    studio.api.base_url = server.start(int(studio.url.rpartition(":")[2]))


def test_it_runs_to_its_budget_through_a_restart(studio, local, trained, messages, watching):
    start = len(labels(trained))
    running, said = watching(trained, k=10, budget=start + 25)

    def has_sent(number):
        return lambda: any(line.startswith(f"Round {number}:") for line in said)

    wait_for(has_sent(1), running)
    answer(studio, trained, messages, 8)
    wait_for(has_sent(2), running)
    leftovers = studio.tasks(trained)[8:10]
    assert [batch.count - batch.answered for batch in trained.status().open_batches] == [2, 10]
    assert any(task["predictions"] for task in leftovers)
    version = studio.call("GET", f"projects/{studio.project_id(trained)}/")["model_version"]
    assert {offer["model_version"] for task in leftovers for offer in task["predictions"]} == {version}

    local.stop()
    wait_for(lambda: any(line.startswith("Waiting") for line in said), running)
    # Back at a stated address, as for a team. On Linux all of 127.x.x.x is loopback.
    studio.api.base_url = local.start(host="127.0.0.2" if sys.platform == "linux" else None)
    assert sys.platform != "linux" or local.team_url().startswith("http://127.0.0.2:")
    answer(studio, trained, messages, 12)
    wait_for(has_sent(3), running)
    answer(studio, trained, messages, 5)
    watched = running.result(300)
    assert (watched.reason, watched.batches, len(studio.tasks(trained))) == ("budget", 3, 25)
    assert len(labels(trained)) == start + 25 and not watched.status.model_is_stale


def test_it_stops_at_a_target_or_on_advice(studio, make_project, messages, monkeypatch):
    messages[:40].to_csv("test.csv", index=False)
    trained = make_project(
        messages.assign(label=messages["label"].where(messages.index < 100)), test="test.csv"
    )
    score = trained.retrain().metrics["accuracy"]
    monkeypatch.setattr(watch, "sleep", lambda seconds: pytest.fail("it went on"))
    assert trained.watch(target=score).reason == "target"
    monkeypatch.setattr(watch, "current_outlook", lambda workspace: Outlook(10, 0.0, 0.0, True, True, ""))
    assert trained.watch(target=1).reason == "advice"
    assert trained.watch(advice=False, budget=1).reason == "budget"
    assert trained.status().rounds == 0


def test_it_outlasts_failed_requests_but_not_a_bad_token(studio, make_project, monkeypatch, watching):
    monkeypatch.setattr("alloop.annotation.label_studio.SETTLE_SECONDS", 0.1)
    project, faults = (
        make_project(),
        {"/import": [(True, 504), (False, 429)], "whoami": [(False, lambda: None)]},
    )

    def fault(method, path):
        return next((left.pop(0) for part, left in faults.items() if part in path and left), None)

    with fault_proxy(studio.url, fault) as url:
        use_server(monkeypatch, url, studio.login.token)
        running, said = watching(project, k=6)
        wait_for(lambda: any(line.startswith("Round 1:") for line in said), running)
        faults["/api/"] = [(False, 401)]
        with pytest.raises(AlloopError, match="refused the token"):
            running.result(60)
    assert len(studio.tasks(project)) == 6


@pytest.mark.parametrize("options", [{"k": 0}, {"target": 90}, {"ready": 0}, {"interval": 0}, {"budget": 0}])
def test_wrong_calls(make_project, options):
    with pytest.raises(UsageError):
        make_project().watch(**options)
