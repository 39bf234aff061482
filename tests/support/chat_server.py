"""A scripted OpenAI-compatible chat server on loopback, which can also misbehave as real servers do.

    with chat_server(lambda request: "billing" if "invoice" in request.question else "other") as server:
        project.suggest(model="scripted", k=10)
    assert len(server.requests) == 10

While it runs, OPENAI_BASE_URL names it. A script returns a reply's text, a `Said`, a `Raw` or `HANG_UP`.
Scripts run side by side, so one that sleeps or waits makes a slow server. A word counts as one token.
"""

import json
import math
import os
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

HANG_UP = object()  # The server closes the connection without a response.


@dataclass
class Received:
    number: int  # The first request has number 0.
    path: str
    headers: dict  # The names are in lower case.
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def prompt(self):
        """The text of all messages."""
        return "\n".join(message["content"] for message in self.messages)

    @property
    def question(self):
        """The text of the last message."""
        return self.messages[-1]["content"]

    @property
    def tokens(self):
        return len(self.prompt.split())


@dataclass
class Said:
    """A chat completion. It is cut off if its reasoning and text together exceed the request's cap."""

    text: str | None
    confidence: float | None = None  # The log-probabilities of the text's tokens give this probability.
    reasoning: str = ""  # It is returned as `reasoning_content`.
    finish_reason: str = "stop"
    refusal: str | None = None
    tokens: list | None = None  # These pairs of a token and its probability take the place of `confidence`.
    usage: dict | bool = True  # A dict replaces the true counts, and False leaves them out.


@dataclass
class Raw:
    """Any response. A body that is not a string is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, **headers):
    """An error in OpenAI's form. `retry_after=1` sets the header `Retry-After`."""
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw(status, {"error": {"message": message, "type": "api_error", "code": code}}, headers)


def busy(status=429, retry_after=0.001):
    """A rate limit or an overload. With `retry_after=None`, the client must choose how long to wait."""
    return error(status, "Slow down.", **({} if retry_after is None else {"retry_after": retry_after}))


def no_quota():
    return error(429, "You exceeded your current quota.", "insufficient_quota")


def bad_key(request):
    """A refusal that quotes the key."""
    return error(
        401, f"Incorrect API key provided: {request.headers.get('authorization')}", "invalid_api_key"
    )


def too_long(status=400):
    return error(status, "the request exceeds the available context size, try increasing it")


def like_ollama(script, context=4096):
    """Wrap a script so that it sees only the end of a long prompt, and `max_tokens` is the only cap."""

    def answer(request):
        body = {name: value for name, value in request.body.items() if name != "max_completion_tokens"}
        if request.tokens > context:
            body["messages"] = [{"role": "user", "content": " ".join(request.prompt.split()[-context:])}]
        seen = Received(request.number, request.path, request.headers, body)
        return _as_raw(script(seen), seen)

    return answer


def like_a_reasoning_model(script, reasoning_tokens=1000):
    """Wrap a script so that it refuses what the reasoning models of OpenAI refuse, and reasons first."""

    def answer(request):
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in request.body:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if "logprobs" in request.body:
            return error(403, "You are not allowed to request logprobs from this model")
        return Said(script(request), reasoning="hmm " * reasoning_tokens)

    return answer


def _as_raw(said, request):
    if isinstance(said, str):
        said = Said(said)
    if not isinstance(said, Said):
        return said
    cap = request.body.get("max_completion_tokens") or request.body.get("max_tokens") or math.inf
    thought, words = len(said.reasoning.split()), re.findall(r"\s*\S+", said.text or "")
    text, finish_reason = said.text, said.finish_reason
    if thought + len(words) > cap:
        thought, words = min(thought, cap), words[: max(cap - thought, 0)]
        text, finish_reason = "".join(words), "length"

    message = {"role": "assistant", "content": text, "refusal": said.refusal}
    if said.reasoning:
        message["reasoning_content"] = said.reasoning
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    tokens = said.tokens
    if said.confidence is not None:
        tokens = [(word, 1 if place else said.confidence) for place, word in enumerate(words)]
    if tokens and request.body.get("logprobs"):
        choice["logprobs"] = {"content": [_token(token, chance) for token, chance in tokens]}
    body = {
        "id": "scripted",
        "object": "chat.completion",
        "model": request.body["model"],
        "choices": [choice],
    }
    if said.usage:
        counts = {"prompt_tokens": request.tokens, "completion_tokens": thought + len(words)}
        body["usage"] = counts | {"total_tokens": sum(counts.values())} if said.usage is True else said.usage
    return Raw(200, body)


def _token(token, chance):
    utf8 = token if isinstance(token, bytes) else token.encode()
    return {
        "token": utf8.decode(errors="replace"),
        "bytes": list(utf8),
        "logprob": math.log(max(chance, 1e-300)),
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Received(len(server.requests), self.path, headers, body)
            server.requests.append(request)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        try:
            known = self.path.partition("?")[0].endswith("/v1/chat/completions")
            raw = _as_raw(server.script(request), request) if known else Raw(404, "404 page not found")
        except Exception as failure:
            server.failures.append(failure)
            raw = error(400, "The script failed.")
        with server.lock:
            server.at_once -= 1
        if raw is HANG_UP:
            return
        is_text = isinstance(raw.body, str)
        content = (raw.body if is_text else json.dumps(raw.body)).encode()
        headers = {"Content-Type": "text/html" if is_text else "application/json", **raw.headers}
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(raw.status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script  # A test may replace it between runs.
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.failures = [], []
        self.at_once = self.most_at_once = 0
        self.lock = threading.Lock()


@contextmanager
def chat_server(script, key=None):
    """Run a `ChatServer`, with OPENAI_BASE_URL set to its address and OPENAI_API_KEY to `key`."""
    with ChatServer(script) as server, patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
        os.environ.update({"OPENAI_BASE_URL": server.url} | ({"OPENAI_API_KEY": key} if key else {}))
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
    if server.failures:
        raise server.failures[0]
