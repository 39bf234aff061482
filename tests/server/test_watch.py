"""The unattended loop, with an annotator at work in the test's own thread."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from alloop import AlloopError
from alloop.loop.goals.base import Goal
from alloop.loop.store import Store
from alloop.loop.trials import Trials
from alloop.loop.watching import outages, queue, watch
from alloop.loop.watching.orders import Orders
from alloop.loop.watching.team import Team
from alloop.results import Outlook
from alloop.store.folder import Folder
from alloop.studio.client import Client
from alloop.studio.local import LocalStudio
from alloop.studio.server import LOCAL, local_server
from tests.support.helpers import choice, configure, labels, use_server
from tests.support.proxy import fault_proxy, page


@pytest.fixture
def watching(studio, monkeypatch):
    said, over = [], Event()

    def sleep(seconds):
        if over.wait(seconds):
            raise KeyboardInterrupt

    monkeypatch.setattr(watch, "sleep", sleep)
    # A script answers faster than any person, and its pace would depend on the machine.
    monkeypatch.setattr(watch, "team_of", lambda *_, **__: Team(1, 1e-6, known=True))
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


def test_a_fast_team_gets_a_deeper_queue_within_the_budget(studio, trained, messages, monkeypatch):
    start, said, shown, waits = len(labels(trained)), [], [], []
    trained.acquire(10)
    answer(studio, trained, messages, 3)
    studio.annotate(studio.tasks(trained)[3], [], was_cancelled=True)

    def team_of(answered_at, logins):
        shown.append(list(map(len, answered_at.values())))
        return Team(2, 0.2, known=True)

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 2:
            raise KeyboardInterrupt
        answer(studio, trained, messages, 3)

    monkeypatch.setattr(watch, "team_of", team_of)
    monkeypatch.setattr(watch, "monotonic", lambda: 0.0)
    monkeypatch.setattr(watch, "pass_seconds", lambda *_: (150.0, 0.0))
    monkeypatch.setattr(watch, "sleep", sleep)
    with pytest.raises(KeyboardInterrupt):
        trained.watch(10, budget=start + 55, say=said.append)
    store = Store(Folder(trained.folder))
    batches = store.snapshot.batches.groupby("round")["picked_by"]
    # Six tasks are too few for a training that was never timed, so 32 more go out first. The next turn
    # trains, and finds that the pool is yet to be encoded. It draws what is left of the budget at random.
    assert batches.size().tolist() == [10, 32, 14] and shown == [[4], [7]]
    assert [bool(set(each) - {"control", "test"}) for _, each in batches] == [True, False, False]
    words = [line.split()[0] for line in said if not line.startswith(("Note", "Estimated"))]
    assert words == ["Pulled", "Round", "They", "That", "Pulled", "Trained", "Round", "They", "That"]
    assert "2 annotators can answer 12 a minute" in said[-1] and waits == [15, 15]

    client = Client(local_server())
    assert (queue.queued(store.snapshot, LOCAL), queue.answer_count(client, store.state)) == (49, 7)
    for round_ in store.state.rounds:
        round_.review = True
    assert queue.queued(store.snapshot, LOCAL) == queue.answer_count(client, store.state) == 0
    assert queue.answer_times(store.snapshot, LOCAL) == {}


def test_the_curve_is_broken_off_for_a_turn_and_finished_at_the_stop(studio, trained, messages, monkeypatch):
    trained.acquire(5)
    answer(studio, trained, messages, 5)
    fit, fits, stood = Trials._fit, [], []

    def answering(trials, items):
        model = fit(trials, items)
        fits.append(len(items))
        if len(fits) == 2:  # the curve's first, during which the new batch is answered
            answer(studio, trained, messages, 5)
        return model

    def sleep(seconds):
        stood.append((seconds, len(fits), Store(Folder(trained.folder)).state.model.gain))
        monkeypatch.setattr(Orders, "reason_to_stop", lambda *_: "target")

    monkeypatch.setattr(Trials, "_fit", answering)
    monkeypatch.setattr(watch, "team_of", lambda *_, **__: Team(1, 1e-6, known=True))
    monkeypatch.setattr(watch, "sleep", sleep)
    assert trained.watch(5, advice=False).batches == 1
    store = Store(Folder(trained.folder))
    assert stood == [(0, 2, None)]
    assert store.snapshot.curve["labels"].max() == len(store.snapshot.training_items)


def test_it_stops_at_a_target_or_on_advice(studio, make_project, messages, monkeypatch):
    messages[:40].to_csv("test.csv", index=False)
    trained = make_project(
        messages.assign(label=messages["label"].where(messages.index < 100)), test="test.csv"
    )
    score = trained.retrain().metrics["accuracy"]
    monkeypatch.setattr(watch, "sleep", lambda seconds: pytest.fail("it went on"))
    assert trained.watch(target=score).reason == "target"
    monkeypatch.setattr(Goal, "outlook", lambda *_: Outlook(10, 0.0, 0.0, True, True, ""))
    assert trained.watch(target=1).reason == "advice"
    assert trained.watch(advice=False, budget=1).reason == "budget"
    assert trained.status().rounds == 0


def test_it_finishes_a_pool_to_its_target_accuracy(studio, make_project, messages, monkeypatch):
    rows, said = messages[:300], []
    project = make_project(rows[["id", "text"]], labels=sorted(set(rows["label"])), target_accuracy=0.85)
    monkeypatch.setattr(watch, "team_of", lambda *_, **__: Team(1, 1e-6, known=True))
    monkeypatch.setattr(watch, "sleep", lambda seconds: answer(studio, project, messages, 16))
    watched = project.watch(40, say=said.append)
    finish, finished = watched.status.finish, project.export(finished=True)
    assert watched.reason == "certified" and finish.spent["audit"] and finish.by_people < 200
    assert "is not certified yet" in " ".join(said)
    assert (
        finished["label"] != finished["id"].map(rows.set_index("id")["label"])
    ).sum() <= finish.most_errors


def test_it_outlasts_failed_requests_but_not_a_bad_token(studio, make_project, monkeypatch):
    monkeypatch.setattr("alloop.annotation.label_studio.sending.SETTLE_SECONDS", 0.1)
    monkeypatch.setattr(outages, "REFUSALS", 3)
    project, said = make_project(), []
    faults = {"/import": [(True, 504), (False, 429)], "whoami": [(False, lambda: None), (False, page(404))]}
    # What the proxy answers at each look after the batch has gone out. None is the server's own answer.
    looks = [401, 401, None, *[page(404)] * 3, page(200), None, 401, 401, 401]
    now = [None]

    def fault(method, path):
        if now[0]:
            return False, now[0]
        return next((left.pop(0) for part, left in faults.items() if part in path and left), None)

    def next_look(seconds):
        if any(line.startswith("Round 1:") for line in said):
            now[0] = looks.pop(0)

    monkeypatch.setattr(watch, "sleep", next_look)
    with fault_proxy(studio.url, fault) as url:
        use_server(monkeypatch, url, studio.login.token)
        with pytest.raises(AlloopError, match="refused the token"):
            project.watch(k=6, ready=1, say=said.append)
    assert looks == [] and said.count("Carrying on.") == 3
    assert len(studio.tasks(project)) == project.status().out == 6


def test_it_names_a_careless_annotator_and_sends_their_items_again(studio, make_project, messages, watching):
    rows = messages.drop_duplicates("text")[:180].assign(annotator=["ana", "ben", "cy"] * 60)
    rows["label"] = rows["label"].mask(rows["annotator"] == "ben", rows["label"].shift())
    project = make_project(rows, test_size=0)
    running, said = watching(project, k=10)
    assert running.result(300).reason == "pool" and any("ben stands out" in line for line in said)

    configure(project, "annotation", excluded=["ben"])
    running, said = watching(project, k=10, budget=185)  # of which the excluded answers have spent 60
    wait_for(lambda: any(line.startswith("Round 1: 5 items") for line in said), running)
    assert project.status().to_send_again == 55
