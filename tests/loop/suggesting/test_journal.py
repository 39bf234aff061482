"""Nothing that was paid for is lost or paid for again, whatever happens during a run of `suggest`."""

import os
import shutil
import signal

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.loop.suggesting import journal
from alloop.store import folder
from alloop.store.folder import Folder
from tests.support.chat_server import chat_server, no_quota
from tests.support.helpers import configure, said
from tests.support.suggesting import asked_sources, asked_texts, knowing, stored_answers, with_answers


@pytest.fixture
def small(make_project, messages):
    """Twenty messages, of which eight have a label. They are asked about one at a time."""
    rows = messages[:20].assign(label=messages["label"][:8])
    project = make_project(rows, labels=sorted(set(messages["label"])), test_size=6)
    configure(project, "suggest", at_once=1)
    return project


@pytest.fixture
def meanwhile(messages):
    """Makes a script that knows the labels, and that does something before it answers the nth request."""

    def make(nth, act):
        def script(request):
            if request.number == nth:
                act()
            return knowing(messages)(request)

        return script

    return make


def test_a_failing_server_loses_nothing(small, messages, cli):
    with chat_server(lambda r: no_quota() if r.number == 12 else knowing(messages)(r)) as server:
        printed = cli("suggest", "-C", small.folder, "--model", "m", code=1).stderr
        assert "quota" in printed and "Kept 12 answers" in printed and len(stored_answers(small)) == 12
        assert small.suggest("m").requests == 8
    assert len(server.requests) == 21 and with_answers(small)["released"].all()


def test_ctrl_c_loses_nothing(interruptible, small, meanwhile, cli):
    with chat_server(meanwhile(3, lambda: os.kill(os.getpid(), signal.SIGINT))) as server:
        printed = cli("suggest", "-C", small.folder, "--model", "m", code=130).stderr
    assert f"Kept {len(server.requests)} answers" in printed and "Nothing is lost" in printed
    assert 4 <= len(stored_answers(small)) == len(server.requests) < 20


@pytest.mark.parametrize("command", ["suggest", "retrain"])
def test_what_a_killed_run_left_is_taken_in_by_the_next_command(small, messages, meanwhile, command):
    # A copy of the folder in the middle of a run is what `kill -9` would leave.
    with chat_server(meanwhile(17, lambda: shutil.copytree(small.folder, "killed"))):
        small.suggest("m", k=18)
    killed, whole = Project("killed"), with_answers(small)
    [left] = killed.folder.glob(".alloop/answers/*.jsonl")
    left.write_bytes(left.read_bytes() + b'\n{"model":"m","pro')
    assert killed.suggest("m", dry_run=True).requests == 3
    with chat_server(knowing(messages)):
        if command == "retrain":
            killed.retrain()
            assert len(stored_answers(killed)) == 17 and not killed.status().model_is_stale
            assert with_answers(killed).query("lane == 'test' and state == 'labeled'")["released"].any()
        else:
            killed.suggest("m", k=1)
            pd.testing.assert_frame_equal(with_answers(killed), whole)
            assert asked_sources(killed) == asked_sources(small)
    assert not left.exists()


def test_it_runs_while_another_command_holds_the_lock(small, messages, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_WAIT_SECONDS", 0)
    project = Project(small.folder)
    with chat_server(knowing(messages)) as server, Folder(small.folder).writing():
        assert "kept aside" in said(project.suggest("m", k=3))
        assert project.suggest("m", k=2).left == 15
    project.add(messages[40:41][["id", "text"]])
    assert len(set(asked_texts(server))) == len(stored_answers(small)) == 5
    assert asked_sources(small)["m"].requests == 5


def test_a_second_run_at_the_same_time_is_refused_unless_it_asks_another_model(small, meanwhile, monkeypatch):
    monkeypatch.setattr(journal, "LOCK_WAIT_SECONDS", 0)

    def run_again():
        with pytest.raises(AlloopError, match="is asking 'm'"):
            Project(small.folder).suggest("m")
        Project(small.folder).suggest("other", k=3)

    with chat_server(meanwhile(2, run_again)):
        small.suggest("m", k=4)
    assert stored_answers(small)["source"].value_counts().to_dict() == {"m": 4, "other": 3}


def files_with(project, keys):
    def content(path):
        return pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()

    files = filter(os.path.isfile, project.folder.rglob("*"))
    return [path for path in files if any(key.encode() in content(path) for key in keys)]


def test_items_that_are_removed_during_a_run_are_neither_kept_nor_sent_again(small, messages):
    items, gone = with_answers(small).set_index("text"), []

    def script(request):
        if request.number == 4:
            asked = asked_texts(server)
            waiting = items.drop(asked).query("lane == 'train'").groupby("state", observed=True).head(1)
            # These are one unusable item, one answered, the one under way, and two that are still to come.
            gone.extend([asked[0], asked[2], asked[4], *waiting.index])
            Project(small.folder).remove(*items["id"][gone])
            assert not files_with(small, items["key"][gone])
        if request.number == 6:
            assert not files_with(small, items["key"][gone])
        return knowing(messages)(request) if request.number else "a poem"

    with chat_server(script) as server:
        small.suggest("m", k=2)
        assert small.suggest("m").left == 0
    assert len(gone) == 5 and not files_with(small, items["key"][gone])
    assert not [text for text in gone for request in server.requests[5:] if f"\n{text}\n" in request.prompt]
    assert len(stored_answers(small)) == 15 and with_answers(small)["released"].all()
    assert asked_sources(small)["m"].requests == len(server.requests) == 18


def test_classes_that_are_merged_during_a_run_are_merged_in_its_answers(small, messages, meanwhile):
    names = sorted(set(messages["label"][:20]))[:2]
    with chat_server(meanwhile(5, lambda: Project(small.folder).merge_classes(*names, into="both"))):
        assert small.suggest("m").answers == 20
    items = with_answers(small)
    assert items.loc[messages["label"][:20].isin(names), "answer"].nunique() == 1
    assert (items["answer"] == items["value"]).sum() == 8
