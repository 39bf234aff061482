"""Asks the server in OPENAI_BASE_URL about plain texts, without a project."""

import pytest

from alloop.language_model.exchange import Request
from alloop.language_model.server import Server

SYSTEM = "Name the class."


def requests_for(texts, system=SYSTEM):
    """Yield a request for each text, whose key is the text's position. A number gives that many texts."""
    for place, text in enumerate(map(str, range(texts)) if isinstance(texts, int) else texts):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        yield Request(str(place), messages, longest_answer=10)


def stream(texts, at_once=1, system=SYSTEM, **options):
    return Server.from_environment().ask("scripted", requests_for(texts, system), at_once, **options)


def ask(texts, at_once=1, **options):
    """Return the replies in the order of the texts."""
    return sorted(stream(texts, at_once, **options), key=lambda reply: int(reply.key))


def ask_until(kind, texts, at_once=1, **options):
    """Return the replies that came before an error of this kind, and the error."""
    replies = []
    with pytest.raises(kind) as caught:
        for reply in stream(texts, at_once, **options):
            replies.append(reply)
    return replies, caught.value


@pytest.fixture(autouse=True)
def quick_client(monkeypatch, tmp_path):
    """The library pauses a thousand times less between attempts, and spends no time loading certificates."""
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.0005)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
