"""`watch --suggest`, with batches that go to a data frame instead of Label Studio."""

from types import SimpleNamespace

import pytest

from alloop import AlloopError
from alloop.annotation.files import FrameChannel
from alloop.loop.store import Store
from alloop.loop.watching import source, watch
from alloop.store.folder import Folder
from tests.support.chat_server import bad_key, busy, chat_server, too_long
from tests.support.helpers import configure
from tests.support.suggesting import asked_texts, knowing, with_answers


@pytest.fixture
def project(make_project, messages, monkeypatch):
    """A project whose annotator answers the whole batch while `watch` sleeps."""
    project = make_project(messages[:50][["id", "text"]], labels=sorted(set(messages["label"])), test_size=6)

    def channel(store, model=None):
        frames = FrameChannel(store.task)
        frames.client = SimpleNamespace(check=list, user_names=list, server=SimpleNamespace(name="none"))
        return frames

    def annotate(seconds):
        batch = project.batch()
        project.pull(batch.assign(label=batch["id"].map(messages.set_index("id")["label"])))

    monkeypatch.setattr(watch, "studio_channel", channel)
    monkeypatch.setattr(watch, "queued", lambda snapshot, server: len(snapshot.waiting))
    monkeypatch.setattr(watch, "answer_count", lambda *_: len(Store(Folder(project.folder)).snapshot.log))
    monkeypatch.setattr(watch, "sleep", annotate)
    monkeypatch.setattr(watch.Watch, "_extend_curve", lambda *_: None)  # It is slow, and asks nothing.
    return project


def test_it_covers_the_labels_before_training_and_keeps_to_its_cap(project, messages):
    said = []
    configure(project, "suggest", at_once=1)

    def script(request):
        with Folder(project.folder).writing():  # This fails if `watch` holds the lock while it asks.
            return knowing(messages)(request)

    with chat_server(script) as server:
        watched = project.watch(8, budget=16, ready=1, say=said.append, suggest="m", max_requests=28)
    assert f"up to 28 texts to 'm' at {server.url}" in said[0]
    assert watched.reason == "budget" and not watched.status.model_is_stale
    assert 16 < watched.requests == len(server.requests) <= 28
    answered = with_answers(project).groupby("state", observed=True)["answer"].agg(lambda a: a.notna().mean())
    assert answered["labeled"] == 1 and 0 < answered["unlabeled"] < 1


@pytest.mark.parametrize(("failure", "recovers"), [(lambda request: busy(), True), (bad_key, False)])
def test_the_rounds_go_on_when_the_language_model_fails(project, messages, monkeypatch, failure, recovers):
    said = []
    monkeypatch.setattr(source, "FAILING_SHARE", 1)

    def script(request):
        return knowing(messages)(request) if any("Going on" in line for line in said) else failure(request)

    with chat_server(script):
        watched = project.watch(6, budget=6, ready=1, say=said.append, suggest="m")
    assert watched.status.model_labels and sum("Going on without 'm'" in line for line in said) == 1
    assert bool(watched.status.sources) == recovers


def test_it_never_pays_again_for_an_item_that_did_not_fit(project, messages):
    with chat_server(lambda r: knowing(messages)(r) if r.number % 2 else too_long()) as server:
        watched = source.WatchedSource(Folder(project.folder), "m", 20, lambda line: None)
        for _ in range(3):
            watched.ask(lambda: False, about_pool=True)
    assert len(set(asked_texts(server))) == watched.requests == 10 + 5 + 2


def test_a_changed_prompt_is_announced_first_and_gets_only_what_is_left_of_the_cap(project, messages):
    said = []
    project.add(messages[:8][["id", "label"]])
    with chat_server(knowing(messages)) as server:
        watched = source.WatchedSource(
            Folder(project.folder), "m", 11, lambda line: said.append((line, len(server.requests)))
        )
        for instructions in ("", "Be brief."):
            configure(project, "annotation", instructions=instructions)
            watched.ask(lambda: False, about_pool=False)
    [(line, sent)] = [(line, sent) for line, sent in said if "new source" in line]
    assert "up to 3 texts" in line and sent == 8
    assert len(server.requests) == 11 and not watched.can_ask


def test_it_needs_an_address_before_anything_is_sent(project):
    with pytest.raises(AlloopError, match="OPENAI_BASE_URL"):
        project.watch(suggest="m")
    with pytest.raises(AlloopError, match="goes with `--suggest"):
        project.watch(max_requests=5)
    assert not project.status().rounds
