"""A run of many requests: how many go at once, when it stops, and that it loses no reply."""

import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from alloop.errors import AlloopError, PassingError
from alloop.language_model import connection, run
from alloop.language_model.allowance import Allowance
from alloop.language_model.exchange import Failure
from alloop.language_model.server import Server
from tests.support.asking import ask, ask_until, quick_client, requests_for, stream  # noqa: F401
from tests.support.chat_server import (
    HANG_UP,
    Raw,
    Said,
    bad_key,
    busy,
    chat_server,
    error,
    like_ollama,
    no_quota,
    too_long,
)
from tests.support.paths import ROOT

PATIENCE = 30  # A script waits this many seconds for something that never comes only if the test fails.


@pytest.fixture(autouse=True)
def steady(monkeypatch, interruptible):
    """The first request runs alone even on a slow machine, and Ctrl-C has its usual handler."""
    monkeypatch.setattr(run, "HEAD_START_SECONDS", PATIENCE)


@pytest.fixture
def over():
    """An event that is set when the test ends, for a request that gets no answer until then."""
    event = threading.Event()
    yield event
    event.set()


def test_exactly_as_many_requests_are_under_way_as_allowed():
    four = threading.Barrier(4, timeout=PATIENCE)

    def script(request):
        if request.number:
            four.wait()
        return request.question

    with chat_server(script) as server:
        replies = ask(13, at_once=4)
    assert [(reply.key, reply.text) for reply in replies] == [(str(n), str(n)) for n in range(13)]
    assert server.most_at_once == 4


def test_a_slow_first_request_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(run, "HEAD_START_SECONDS", 0.01)
    others_came = threading.Event()

    def script(request):
        assert request.question != "0" or others_came.wait(PATIENCE)
        return "yes"

    with chat_server(script):
        replies = stream(3, at_once=2)
        assert [next(replies).key, next(replies).key] == ["1", "2"]
        others_came.set()
        assert [reply.key for reply in replies] == ["0"]


def test_requests_are_made_only_when_they_can_be_sent():
    with chat_server(lambda request: "yes") as server:
        requests = requests_for(100)
        replies = Server.from_environment().ask("scripted", requests, 1)
        assert [next(replies).key, next(replies).key] == ["0", "1"]
        replies.close()
    assert (next(requests).key, len(server.requests)) == ("2", 2)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_nothing_to_ask_sends_nothing():
    with chat_server(lambda request: "yes") as server:
        assert ask(0) == server.requests == []


def test_a_run_works_outside_the_main_thread():
    with chat_server(lambda request: "yes"), ThreadPoolExecutor() as pool:
        assert len(pool.submit(ask, 2).result()) == 2


@pytest.mark.parametrize("hiccup", [busy(429), busy(429, None), busy(503, None), Raw(502, "<html>"), HANG_UP])
def test_a_passing_error_is_retried(hiccup):
    with chat_server(lambda request: "yes" if request.number % 3 == 2 else hiccup):
        assert [reply.text for reply in ask(2)] == ["yes", "yes"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (bad_key, "wants a valid key"),
        (lambda request: no_quota(), "quota or credit is used up"),
        (lambda request: error(402, "Pay up."), "quota or credit is used up"),
        (lambda request: error(404, "model 'scripted' not found"), "does not offer the model 'scripted'"),
        (lambda request: error(400, "Invalid model: scripted"), "does not offer the model 'scripted'"),
        (lambda request: error(403, "Not in your region."), "denies access (status 403: Not in your region)"),
    ],
)
def test_a_fault_of_the_whole_run_costs_one_request(script, words):
    with chat_server(script) as server:
        replies, fault = ask_until(AlloopError, 100, at_once=8)
    assert words in str(fault) and server.url in str(fault) and not isinstance(fault, PassingError)
    assert (replies, len(server.requests)) == ([], 1)


def test_an_address_without_v1_gets_a_hint(monkeypatch):
    with chat_server(lambda request: "yes") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.removesuffix("/v1"))
        assert "ends in /v1" in str(ask_until(AlloopError, 5)[1])


@pytest.mark.parametrize(
    ("said", "kind", "items", "words"),
    [
        (busy(503, None), PassingError, 3, "too busy (status 503: Slow down)"),
        (busy(429, 3600), PassingError, 3, "lower `at_once`"),
        (error(500, "Out of\nmemory.\x1b"), PassingError, 10, "failed (status 500: Out of memory)"),
        (error(400, "Odd."), AlloopError, 10, "rejected the request (status 400: Odd)"),
        (Raw(200, "<html>Chat</html>"), AlloopError, 5, "not a chat completion (status 200: a web page)"),
        (too_long(), AlloopError, 25, "longer context"),
        (Said(""), AlloopError, 10, "the reply was empty"),
    ],
)
def test_a_run_stops_when_requests_keep_failing(said, kind, items, words):
    with chat_server(lambda request: said if request.number else "yes"):
        replies, fault = ask_until(AlloopError, 1000)
    assert type(fault) is kind and words in str(fault) and f"{items} requests in a row" in str(fault)
    assert [reply.text for reply in replies] == ["yes"] + [None] * items


def test_failures_between_answers_do_not_add_up():
    with chat_server(lambda request: Raw(200, "") if request.number % 5 else "yes"):
        assert [reply.failure for reply in ask(15)].count(Failure.MALFORMED) == 12


def test_a_short_run_without_an_answer_gives_the_servers_reason():
    with chat_server(lambda request: error(400, "No chat template.")):
        replies, fault = ask_until(AlloopError, 2)
    assert len(replies) == 2 and "No chat template" in str(fault)


def test_a_dead_server_is_a_passing_fault(monkeypatch):
    with socket.socket() as ours:  # It holds the port, and refuses connections since it does not listen.
        ours.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
        replies, fault = ask_until(PassingError, 100)
    assert replies == [] and "cannot be reached" in str(fault) and fault.__context__ is None


def test_a_request_that_timed_out_is_not_paid_for_twice(monkeypatch, over):
    monkeypatch.setattr(connection, "REPLY_SECONDS", 0.05)
    arrived = threading.Event()

    def script(request):
        arrived.set()
        over.wait(PATIENCE)
        return "late"

    with chat_server(script) as server:
        _, fault = ask_until(PassingError, 100)
        assert arrived.wait(PATIENCE)
    assert "did not answer within" in str(fault) and len(server.requests) == 1


def test_replies_that_are_on_their_way_outlive_a_fault(monkeypatch):
    three, stopped = threading.Barrier(3, timeout=PATIENCE), threading.Event()
    stop = connection.Connection.stop
    monkeypatch.setattr(connection.Connection, "stop", lambda self: (stop(self), stopped.set()))

    def script(request):
        if request.question != "0":
            three.wait()
            if request.question == "1":
                return no_quota()
            assert stopped.wait(PATIENCE)
        return Said("", finish_reason="length") if request.question == "3" else "yes"

    with chat_server(script) as server:
        replies, fault = ask_until(AlloopError, 100, at_once=3)
    # The reply that was cut off gets no second attempt, but its tokens are reported.
    outcomes = {reply.key: (reply.text, reply.failure, reply.tokens_in) for reply in replies}
    assert outcomes == {"0": ("yes", None, 4), "2": ("yes", None, 4), "3": (None, Failure.UNFINISHED, 4)}
    assert "quota" in str(fault) and len(server.requests) == 4


def test_a_request_that_waits_to_be_retried_is_given_up_when_the_run_ends(monkeypatch):
    monkeypatch.setattr(run, "GRACE_SECONDS", 10 * PATIENCE)
    two = threading.Barrier(2, timeout=PATIENCE)

    def script(request):
        if request.question == "0":
            return "yes"
        two.wait()
        return no_quota() if request.question == "1" else busy(retry_after=100)

    before = set(threading.enumerate())
    with chat_server(script) as server:
        replies, _ = ask_until(AlloopError, 3, at_once=2)
    assert len(replies) == 1 and len(server.requests) == 3
    assert any("_work" in thread.name for thread in set(threading.enumerate()) - before)  # It still waits.


def test_a_caller_that_must_stop_gets_what_is_on_its_way_and_waits_for_no_more(monkeypatch, over):
    monkeypatch.setattr(run, "GRACE_SECONDS", 0)
    hangs = threading.Event()

    def script(request):
        if request.question == "hang":
            hangs.set()
            over.wait(10 * PATIENCE)
        return "yes"

    with chat_server(script) as server:
        assert [reply.key for reply in ask(["a", "hang", "b"], should_stop=hangs.is_set)] == ["0"]
        hangs.clear()
        _, fault = ask_until(PassingError, ["hang", "b"], should_stop=hangs.is_set)
        assert "answered no request" in str(fault) and len(server.requests) == 3

        monkeypatch.setattr(run, "GRACE_SECONDS", PATIENCE)
        hangs.clear()
        replies = ask(["hang", "b"], should_stop=lambda: hangs.is_set() and not over.set())
        assert [reply.text for reply in replies] == ["yes"]


@pytest.mark.parametrize(("most", "answers"), [(1, 1), (2, 1), (4, 3), (9, 8)])
def test_a_second_attempt_for_a_model_that_reasons_counts_towards_the_cap(most, answers):
    with chat_server(lambda request: Said("yes", reasoning="hmm " * 1000)) as server:
        replies = ask(100, at_once=4, allowance=Allowance(most))
    assert [reply.text for reply in replies] == ["yes"] * answers
    assert sum(reply.requests for reply in replies) == len(server.requests) == most


def test_requests_go_side_by_side_only_while_each_can_have_a_second_attempt(monkeypatch):
    monkeypatch.setattr(run, "HEAD_START_SECONDS", 0)
    two = threading.Barrier(2, timeout=PATIENCE)

    def script(request):
        if request.number < 2:
            two.wait()
        return Said("yes", reasoning="hmm " * 1000)

    with chat_server(script) as server:
        assert [reply.text for reply in ask(100, at_once=4, allowance=Allowance(4))] == ["yes"] * 2
    assert len(server.requests) == 4


def test_the_check_for_a_cut_prompt_counts_towards_the_cap():
    with chat_server(like_ollama(lambda request: "yes")) as server:
        replies = ask(["word " * 4200] * 5, allowance=Allowance(3))
    assert [reply.failure for reply in replies] == [Failure.PROMPT_CUT, Failure.UNFINISHED]
    assert len(server.requests) == 3


def test_an_error_in_making_a_request_loses_no_reply():
    def texts():
        yield from "abc"
        raise AlloopError("The template failed.")

    with chat_server(lambda request: "yes") as server:
        replies, fault = ask_until(AlloopError, texts(), at_once=3)
    assert str(fault) == "The template failed." and len(replies) == len(server.requests) >= 1


def test_ctrl_c_in_the_callers_own_code_loses_no_reply(monkeypatch):
    monkeypatch.setattr(run, "GRACE_SECONDS_AFTER_CTRL_C", PATIENCE)
    three, pressed, kept = threading.Barrier(3, timeout=PATIENCE), threading.Event(), []

    def script(request):
        if request.question != "0":
            three.wait()
            assert request.question == "1" or pressed.wait(PATIENCE)
        return "yes"

    with chat_server(script) as server, pytest.raises(KeyboardInterrupt):
        for reply in stream(100, at_once=3):
            if reply.key == "1":
                signal.raise_signal(signal.SIGINT)
                pressed.set()
            kept.append(reply.key)
    assert sorted(kept) == ["0", "1", "2", "3"] and len(server.requests) == 4
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_interrupts_the_caller():
    presses = 0
    with chat_server(lambda request: "yes"), pytest.raises(KeyboardInterrupt):
        for _ in stream(100):
            for _ in range(3):
                presses += 1
                signal.raise_signal(signal.SIGINT)
    assert presses == 2


PROGRAM = """
import signal, sys
from alloop.language_model.exchange import Request
from alloop.language_model.server import Server
server = Server.from_environment()
assert "openai" not in sys.modules, "It is slow to import, and only a request needs it."
from alloop.language_model import run
signal.signal(signal.SIGINT, signal.default_int_handler)
run.GRACE_SECONDS_AFTER_CTRL_C = 0.05
requests = (Request(str(n), [{"role": "user", "content": str(n)}], 1) for n in range(100))
for reply in server.ask("scripted", requests, 1):
    print(reply.key)
"""


def test_ctrl_c_ends_the_program_while_a_request_hangs(over):
    def script(request):
        if request.question == "2":
            program.send_signal(signal.SIGINT)
            over.wait(10 * PATIENCE)
        return "yes"

    with chat_server(script):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        program = subprocess.Popen([sys.executable, "-c", PROGRAM], cwd=ROOT, **pipes)
        printed, errors = program.communicate(timeout=2 * PATIENCE)
    assert printed.split() == ["0", "1"] and errors.strip().endswith("KeyboardInterrupt")
