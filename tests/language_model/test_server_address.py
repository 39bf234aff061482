"""Texts go only to the server that the user names, and secrets appear in no message."""

import logging
import traceback
from base64 import b64encode

import pytest

from alloop.errors import AlloopError
from alloop.language_model.server import Server
from tests.support.asking import ask, ask_until, quick_client  # noqa: F401
from tests.support.chat_server import Raw, bad_key, chat_server, error

KEY = "sk-made-up-0123456789abcdefghij"


@pytest.mark.parametrize("url", [None, "", " \n"])
def test_there_is_no_default_address(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    if url is not None:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(AlloopError, match="OPENAI_BASE_URL is not set"):
        Server.from_environment()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8080/v1",
        "ftp://localhost/v1",
        "http://",
        "http://localhost:port/v1",
        "http://local host/v1",
        "http://[::1/v1",
        "http://ana:12/hunter2@localhost/v1",
        "http://ana:12#hunter2@localhost/v1",
        "http://localhost/v1/chat/completions",
        KEY,
    ],
)
def test_a_wrong_address_is_refused_without_being_quoted(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(AlloopError, match="OPENAI_BASE_URL should") as caught:
        Server.from_environment()
    shown = "".join(traceback.format_exception(caught.value))
    assert "hunter2" not in shown and KEY not in shown


@pytest.mark.parametrize(
    ("name", "inside"),
    [
        ("OPENAI_API_KEY", "\n"),
        ("OPENAI_API_KEY", "é"),
        ("OPENAI_ORG_ID", "\n"),
        ("OPENAI_CUSTOM_HEADERS", "é"),
    ],
)
def test_a_value_that_no_header_can_hold_is_refused(monkeypatch, name, inside):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost/v1")
    monkeypatch.setenv(name, f"{KEY}{inside}more")
    with pytest.raises(AlloopError, match=name) as caught:
        Server.from_environment()
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(("key", "sent"), [(None, None), (" ", None), (f" {KEY}\r\n", f"Bearer {KEY}")])
def test_the_key_is_optional_and_no_other_key_stands_in(monkeypatch, key, sent):
    with chat_server(lambda request: "yes", key) as server:
        monkeypatch.setenv("OPENAI_ADMIN_KEY", "admin-secret")
        assert ask(1)[0].text == "yes"
    assert server.requests[0].headers.get("authorization") == sent
    assert "admin-secret" not in str(server.requests)


def test_a_login_and_a_query_are_sent_but_never_shown(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    token = b64encode(b"ana:hunter/2").decode()
    with chat_server(
        lambda r: error(403, f"ana, hunter/2, {r.headers['authorization']}, {r.path}")
    ) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//ana:hunter%2F2@") + "/?code=sesame")
        assert Server.from_environment().address == server.url
        _, fault = ask_until(AlloopError, 1)
    assert server.requests[0].path == "/v1/chat/completions?code=sesame"
    assert server.requests[0].headers["authorization"] == f"Basic {token}"
    assert "denies access" in str(fault) and "HTTP Request" in caplog.text
    assert [secret for secret in ("hunter", "sesame", token) if secret in f"{fault} {caplog.text}"] == []


@pytest.mark.parametrize(
    "script",
    [
        bad_key,
        lambda request: error(400, f"What is Bearer%20{KEY}?"),
        lambda request: error(403, f"The key {KEY[:6]}*****{KEY[-4:]} has expired."),
        lambda request: error(404, "x" * 290 + f" {KEY}"),
        lambda request: error(429, f"{KEY[:20]}... is over its limit", retry_after=3600),
        lambda request: Raw(200, f"Hello, {KEY}"),
        lambda request: Raw(307, headers={"Location": f"/elsewhere/{KEY}"}),
    ],
)
def test_a_key_that_the_server_quotes_is_in_no_error_and_no_log(script, caplog):
    caplog.set_level(logging.DEBUG)
    with chat_server(script, KEY):
        _, fault = ask_until(AlloopError, 1)
        shown = (
            "".join(traceback.format_exception(fault)) + caplog.text + repr(vars(Server.from_environment()))
        )
    assert KEY[:6] not in shown and KEY[-4:] not in shown
    assert fault.__cause__ is None and fault.__context__ is None


def test_a_key_is_taken_out_of_a_reply_but_a_placeholder_is_not():
    for key, text in {KEY: "It is [hidden]", "ollama": "It is ollama"}.items():
        with chat_server(lambda request: request.headers["authorization"].replace("Bearer", "It is"), key):
            assert ask(1)[0].text == text


def test_a_redirect_is_not_followed():
    with chat_server(lambda request: "yes") as other:
        moved = Raw(307, headers={"Location": f"{other.url}/chat/completions?session=abc"})
        with chat_server(lambda request: moved) as named:
            _, fault = ask_until(AlloopError, 5)
    assert f"redirects to another address (status 307: {other.url}/chat/completions)" in str(fault)
    assert (len(named.requests), other.requests) == (1, [])


@pytest.fixture
def proxy(monkeypatch):
    """A second scripted server, which the environment names as the proxy for everything."""
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with chat_server(lambda request: "through the proxy") as server:
        monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_texts_for_this_machine_go_through_no_proxy(proxy, monkeypatch, host):
    with chat_server(lambda request: "direct") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("127.0.0.1", host))
        assert ask(1)[0].text == "direct"
    assert proxy.requests == []


def test_another_machine_is_reached_through_the_proxy(proxy, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://models.invalid/v1")  # No machine can have this name.
    assert ask(1)[0].text == "through the proxy"

    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "gopher://ana:hunter2@"))
    _, fault = ask_until(AlloopError, 1)
    assert "cannot use the proxy" in str(fault)
    assert "hunter2" not in "".join(traceback.format_exception(fault))
