"""What alloop makes of answers that are not Label Studio's. A proxy gives them all, with no server behind."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from email.utils import formatdate

import httpx
import jwt
import pytest

from alloop import AlloopError, progress
from alloop.errors import PassingError
from alloop.store.schema import StudioLink
from alloop.studio import client, connection
from alloop.studio.client import Client
from alloop.studio.server import Server, find_server
from tests.support.helpers import use_server
from tests.support.proxy import busy, fault_proxy, page

LEGACY = "f" * 40
LINK = StudioLink(server="any", project_id=1, created_at="2026-01-01T00:00:00+00:00")
USER = httpx.Response(200, json={"id": 1})


def signed(kind, expires=4_000_000_000):
    return jwt.encode({"token_type": kind, "exp": expires}, "k" * 32)


@pytest.fixture
def answered(monkeypatch):
    """Makes a client whose requests get these answers in turn, and then the last one again."""
    monkeypatch.setattr(connection, "_not_before", {})
    with ExitStack() as stack:

        def make(*answers, token=LEGACY):
            asked = []

            def fault(method, path):
                asked.append(path)
                return False, answers[min(len(asked), len(answers)) - 1]

            url = stack.enter_context(fault_proxy("", fault))
            return Client(Server(url, url, token)), asked

        yield make


@pytest.fixture
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(connection, "sleep", seconds.append)
    return seconds


@pytest.mark.parametrize("token", [LEGACY, signed("refresh")], ids=["legacy", "personal"])
@pytest.mark.parametrize(
    "answer",
    [
        page(404),
        page(200),
        page(405),
        page(501),
        page(302, Location="https://login.invalid/?state=hidden"),
        httpx.Response(404, json={"detail": "Not Found"}),
        httpx.Response(200, json={"message": "hello"}),
        httpx.Response(200, json=[]),
    ],
    ids=lambda answer: f"{answer.status_code} {answer.text}",
)
def test_another_server_is_no_deleted_or_empty_project(answered, answer, token):
    studio, _ = answered(answer, token=token)
    for call in (
        studio.check,
        lambda: studio.exists(LINK),
        lambda: studio.tasks(LINK),
        lambda: studio.find_project("marker"),
        lambda: studio.import_tasks(LINK, [{"data": {}}]),
    ):
        with pytest.raises(
            AlloopError, match=r"does not answer like Label Studio.*LABEL_STUDIO_URL"
        ) as error:
            call()
        assert "hidden" not in str(error.value)


def test_a_login_page_is_no_deletion_of_tasks(answered):
    with pytest.raises(AlloopError, match="does not answer like"):
        answered(page(200))[0].delete_tasks(LINK, [1])


def test_a_404_on_a_later_page_is_not_the_end_of_the_projects(answered):
    studio, _ = answered(httpx.Response(200, json={"results": [], "next": "more"}), page(404))
    with pytest.raises(AlloopError, match="does not answer like"):
        studio.find_project("marker")


@pytest.mark.parametrize("token", [LEGACY, signed("refresh")], ids=["legacy", "personal"])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (httpx.Response(200, content=b'{"id', headers={"Content-Type": "application/json"}), "cut short"),
        (page(502), "502"),
        (page(408), "408"),
        (busy(503, "soon"), "503"),
    ],
)
def test_failures_that_pass(answered, answer, message, token):
    studio, asked = answered(answer, token=token)
    with pytest.raises(PassingError, match=message):
        studio.check()
    assert len(asked) == 1


def test_a_token_that_ran_out_on_the_way_is_renewed(answered):
    access = httpx.Response(200, json={"access": signed("access")})
    studio, asked = answered(access, 401, access, USER, token=signed("refresh"))
    studio.check()
    assert [path.rstrip("/").rpartition("/")[2] for path in asked] == ["refresh", "whoami"] * 2
    with pytest.raises(AlloopError, match=r"refused the token.*expired"):
        answered(USER, token=signed("refresh", expires=1))


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_waited_out(answered, pauses, capsys, monkeypatch, status):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    studio, asked = answered(busy(status, 7), busy(status, formatdate(1_800_000_040, usegmt=True)), USER)
    studio.check()
    assert (pauses, len(asked)) == ([7, 40], 3)
    assert "Waiting 7 s, as it asks" in capsys.readouterr().err


def test_retry_after_is_not_waited_out_for_ever(answered, pauses):
    studio, asked = answered(busy(429, 1))
    with pytest.raises(PassingError, match="keeps asking"):
        studio.check()
    assert len(asked) == connection.TRIES
    pauses.clear()
    with pytest.raises(PassingError, match="left alone until"):
        answered(busy(429, 600))[0].check()
    assert pauses == []


def test_a_post_that_may_have_arrived_is_not_sent_again(answered, pauses):
    for call in (
        lambda studio: studio.import_tasks(LINK, [{"data": {}}]),
        lambda studio: studio.create_project("title", "marker", "<View/>", ""),
        lambda studio: studio.annotate(1, []),
    ):
        studio, asked = answered(busy(503, 1))
        with pytest.raises(PassingError, match="asking alloop to wait"):
            call(studio)
        assert len(asked) == 1


def test_a_post_that_is_safe_to_repeat_is_waited_out(answered, pauses):
    access, imported = {"access": signed("access")}, {"task_count": 1}
    answers = [
        busy(503, 1),
        httpx.Response(200, json=access),
        busy(429, 1),
        httpx.Response(201, json=imported),
    ]
    studio, asked = answered(*answers, token=signed("refresh"))
    studio.import_tasks(LINK, [{"data": {}}])
    assert [path.rstrip("/").rpartition("/")[2] for path in asked] == ["refresh"] * 2 + ["import"] * 2


def test_a_dropped_connection_is_a_failure_that_passes(answered):
    studio, asked = answered(lambda: None)
    with pytest.raises(PassingError, match="cannot be reached"):
        studio.tasks(LINK)
    assert len(asked) == 1


def test_a_progress_bar_shows_while_a_request_waits(answered):
    bars = []
    studio, _ = answered(lambda: bars.extend(task.description for task in progress._display().tasks))
    with pytest.raises(PassingError, match="cannot be reached"):
        studio.check()
    assert bars == ["Waiting for Label Studio"] and not progress._display().tasks


def test_an_answer_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.05)

    def trickle():
        with listener.accept()[0] as peer, suppress(OSError):
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            for _ in range(500):
                peer.sendall(b" ")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        thread.submit(trickle)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(PassingError, match="did not answer in time"):
            Client(Server(url, url, LEGACY)).check()


@pytest.mark.parametrize(
    ("last", "message"),
    [("completed", None), ("failed", "no space"), ("in_progress", "not finished import 7")],
)
def test_an_import_in_the_background(answered, monkeypatch, last, message):
    monkeypatch.setattr(client, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(client, "IMPORT_SECONDS", 0.05 if last == "in_progress" else 300)
    stages = [httpx.Response(200, json={"status": stage, "error": "no space"}) for stage in ("created", last)]
    studio, asked = answered(httpx.Response(201, json={"import": 7}), *stages)
    if message:
        with pytest.raises(AlloopError, match=message):
            studio.import_tasks(LINK, [{"data": {}}])
    else:
        studio.import_tasks(LINK, [{"data": {}}])
        assert len(asked) == 3
    assert set(asked[1:]) == {"/api/projects/1/imports/7/"}


@pytest.mark.parametrize("url", ["http://studio..invalid", "http://studio\tone.invalid"])
def test_a_mistyped_address(monkeypatch, url):
    use_server(monkeypatch, url, LEGACY)
    with pytest.raises(AlloopError, match="should be the server's address"):
        find_server()


def test_a_proxy_that_httpx_cannot_use(answered, monkeypatch):
    monkeypatch.setenv("all_proxy", "ftp://127.0.0.1")
    with pytest.raises(AlloopError, match="ALL_PROXY"):
        answered(USER)
