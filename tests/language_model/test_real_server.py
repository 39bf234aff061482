"""`suggest` from end to end, against `transformers serve` with a small language model on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

from alloop.errors import AlloopError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 400
STARTUP_SECONDS = 600  # The first start downloads the model, which has 270 MB.


@pytest.fixture
def real_server(tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32 --max-model-len {CONTEXT}"
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, *options.split()]
    with (log := tmp_path / "server.log").open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not is_up(f"http://127.0.0.1:{port}/health"):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # The model runs in a second process of the server's group.
        server.wait()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def test_a_real_model_answers_and_too_long_a_text_fails_alone(real_server, make_project):
    labelled = {
        "I loved this film.": "positive",
        "I hated this film.": "negative",
        "I loved the book.": "positive",
        "I hated the book.": "negative",
    }
    texts = [*labelled, "I loved the meal.", " ".join(f"Act {n} was long." for n in range(CONTEXT))]
    project = make_project(
        pd.DataFrame({"text": texts, "label": [*labelled.values(), None, None]}), test_size=0
    )

    with pytest.raises(AlloopError, match="does not offer the model 'other'"):
        project.suggest("other", k=1)

    asked = project.suggest(MODEL)
    assert (asked.requests, asked.failed) == (6, 0)
    assert asked.answers in (4, 5)  # So small a model can miss the form of an answer now and then.
    assert asked.tokens_in > 5 * 50 and asked.tokens_out >= 5
    assert any("too long" in note for note in asked.notes)
    assert [source.name for source in project.status().sources] == [MODEL]
    again = project.suggest(MODEL)  # It only tries whether the long text fits by now.
    assert (again.requests, again.unusable, again.left) == (1, 1, 0)
