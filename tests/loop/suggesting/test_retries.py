"""Items that failed because of the server's limits are asked about again, and never hold up the others."""

import pytest

from alloop import AlloopError
from tests.support.asking import quick_client  # noqa: F401
from tests.support.chat_server import Said, chat_server, error, too_long
from tests.support.helpers import configure, said
from tests.support.suggesting import asked_texts, knowing, text_of, with_answers


@pytest.fixture
def project(make_project, messages):
    """Thirty messages, of which twelve have a label. They are asked about one at a time."""
    rows = messages[:30].assign(label=messages["label"][:12])
    project = make_project(rows, labels=sorted(set(messages["label"])), test_size=8)
    configure(project, "suggest", at_once=1)
    return project


def failing(texts, failure, messages):
    return lambda request: failure if text_of(request) in texts else knowing(messages)(request)


@pytest.mark.parametrize("failure", [Said("bill", finish_reason="length"), error(504, "Too slow.")])
def test_labelled_items_that_keep_failing_stop_one_run_and_are_answered_once_they_can_be(
    project, messages, failure
):
    with chat_server(lambda request: failure) as server:
        with pytest.raises(AlloopError, match="10 requests in a row"):
            project.suggest("m")
        server.script = failing(set(asked_texts(server)), failure, messages)
        second = project.suggest("m")
        assert (second.requests, second.answers) == (3 + 20, 20)
        server.script = knowing(messages)
        third = project.suggest("m")
        assert (third.requests, third.answers, third.left) == (10, 10, 0)
        assert project.suggest("m").requests == 0
    assert with_answers(project)["released"].all()


def test_the_shortest_item_shows_that_the_context_has_grown(project, messages):
    texts = sorted(messages["text"][:20], key=len)
    assert len(texts[0]) < len(texts[1])
    with chat_server(failing(texts, too_long(), messages)) as server:
        assert "Left aside 20 items" in said(project.suggest("m"))
        planned = project.suggest("m", dry_run=True)
        assert (planned.requests, planned.left) == (3, 0) and "Left aside 20 items" in said(planned)
        server.script = failing(texts[1:], too_long(), messages)
        assert project.suggest("m").answers == 1 and sorted(asked_texts(server)[30:]) == sorted(texts)
        assert [project.suggest("m").requests for _ in range(2)] == [3, 3]
    assert len(set(asked_texts(server)[50:])) > 3


def test_a_rejected_item_is_an_error_only_while_the_source_has_no_answer(make_project, messages):
    project = make_project(messages[:2][["text"]], labels=sorted(set(messages["label"])))
    rejected = error(400, "No chat template.")
    with chat_server(lambda request: rejected) as server:
        for _ in range(2):
            with pytest.raises(AlloopError, match="No chat template"):
                project.suggest("m")
        server.script = failing([messages["text"][0]], rejected, messages)
        runs = [project.suggest("m") for _ in range(2)]
    assert [(run.answers, run.failed, run.left) for run in runs] == [(1, 1, 1), (0, 1, 1)]


def test_a_small_k_goes_mostly_to_items_that_were_never_asked_about(project, messages):
    with chat_server(lambda request: too_long()) as server:
        project.suggest("m", k=5)
        server.script = failing(asked_texts(server), too_long(), messages)
        assert [project.suggest("m", k=k).answers for k in (1, 3)] == [1, 2]


def test_a_retried_test_item_is_for_checking_until_the_pools_items_are_retried(project, messages):
    items = messages["text"][:30]
    with chat_server(failing({*items[:12], *items[20:]}, too_long(), messages)) as server:
        project.suggest("m")
        server.script = knowing(messages)
        project.suggest("m", k=12)
        labelled = with_answers(project).query("state == 'labeled'").dropna(subset="answer")
        assert (labelled["lane"] == "test").any() and not labelled["released"].any()
        assert project.suggest("m").answers == 10
    assert with_answers(project)["released"].all()
