"""What `watch` does about wrong calls, and about a server that refuses it."""

import httpx
import pytest

from alloop import AlloopError, UsageError
from alloop.annotation.files import FrameChannel
from alloop.errors import PassingError
from alloop.loop.watching import outages, watch
from alloop.loop.workspace import Workspace
from alloop.studio import connection
from tests.support.helpers import use_server
from tests.support.proxy import busy, fault_proxy, page


@pytest.mark.parametrize(
    ("answer", "message"), [(page(404), "does not answer like"), (httpx.Response(401), "refused the token")]
)
def test_an_address_or_a_token_that_has_never_worked_ends_it_soon(make_project, monkeypatch, answer, message):
    waits = []
    monkeypatch.setattr(watch, "sleep", waits.append)
    with fault_proxy("", lambda method, path: (False, answer)) as url:
        use_server(monkeypatch, url, "f" * 40)
        with pytest.raises(AlloopError, match=message):
            make_project().watch()
    assert len(waits) == outages.FIRST_REFUSALS - 1


def test_it_leaves_the_server_alone_for_as_long_as_it_asks(make_project, monkeypatch):
    asked, said, waits = [], [], []

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(watch, "sleep", sleep)
    monkeypatch.setattr(connection, "_not_before", {})
    with fault_proxy("", lambda method, path: asked.append(path) or (False, busy(503, 3000))) as url:
        use_server(monkeypatch, url, "f" * 40)
        with pytest.raises(KeyboardInterrupt):
            make_project().watch(say=said.append)
    assert len(asked) == len(said) == 1 and "left alone until" in said[0]


def test_it_passes_on_a_way_out_but_never_asks_to_be_run_again():
    busy_server = PassingError("It is busy.").with_context("Nothing was sent.", "The round is saved.")
    said, errors = [], [busy_server, PassingError("It is not running.", "Start it.")]
    for error in errors:
        outages.Outages(10, said.append).wait_after(error, 10)
    assert [*map(str, errors)] == [
        "Nothing was sent. It is busy. Run the command again. The round is saved.",
        "It is not running. Start it.",
    ]
    assert said == [
        "Waiting, and will try again. Nothing was sent. It is busy. The round is saved.",
        "Waiting, and will try again. It is not running. Start it.",
    ]


@pytest.mark.parametrize("options", [{"k": 0}, {"target": 90}, {"ready": 0}, {"interval": 0}, {"budget": 0}])
def test_wrong_calls(make_project, options):
    with pytest.raises(UsageError):
        make_project().watch(**options)


def test_it_says_a_batchs_notes_but_not_the_cautions_against_what_it_plans(make_project, monkeypatch):
    project, said = make_project(), []
    project.acquire(5, to="first.csv")
    cautions = " ".join(project.acquire(100_000, dry_run=True).notes)
    assert "Round 1 is still open" in cautions and "The pool has run out" in cautions

    def send_the_rest(watcher):
        workspace = Workspace(watcher._folder)
        watcher._send(workspace, workspace.settings, 100_000)
        return "pool"

    monkeypatch.setattr(watch.Watch, "_step", send_the_rest)
    monkeypatch.setattr(watch, "studio_channel", lambda store, model: FrameChannel(store.task))
    assert project.watch(say=said.append).notes == []
    assert "Note: The pool has run out" in " ".join(said) and "still open" not in " ".join(said)
