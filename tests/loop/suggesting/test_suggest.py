"""What `suggest` sends, what it costs, and under which name it keeps the answers."""

import shutil

import pandas as pd
import pytest

from alloop import AlloopError, Project, UsageError
from alloop.language_model.delimiting import delimited
from alloop.loop.suggesting import requests, suggest
from tests.support.campaign import TASK_NAMES, Campaign, offer_more_tasks
from tests.support.chat_server import Said, chat_server, error, too_long
from tests.support.helpers import configure, said
from tests.support.suggesting import (
    asked_sources,
    asked_texts,
    knowing,
    stored_answers,
    text_of,
    with_answers,
)


@pytest.fixture
def small(make_project, messages):
    """Twenty messages, of which eight have a label."""
    rows = messages[:20].assign(label=messages["label"][:8])
    return make_project(rows, labels=sorted(set(messages["label"])), test_size=3)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_every_task_gets_its_answers_and_shows_only_training_labels(name, monkeypatch):
    offer_more_tasks(monkeypatch)
    campaign = Campaign(name)
    campaign.project.acquire(8, to="batch.csv", control=1)
    campaign.answer("batch.csv")
    rows, labels = campaign.rows.to_dict("index"), campaign.task.labels
    by_question = {str(delimited({c: row[c] for c in campaign.content})): row for row in rows.values()}

    def truthful(request):
        row = by_question[request.question]
        return labels.as_reply(row["value"], row)

    with chat_server(truthful) as server:
        result = campaign.project.suggest(model="scripted", k=10)
    assert (result.answers, result.asked_about) == (10, {"training": 5, "test": 3, "pool": 2})
    items = with_answers(campaign.project).dropna(subset="answer").set_index("id")
    assert all(labels.agree(answer, rows[id_]["value"]) for id_, answer in items["answer"].items())
    # A long example is shortened, so examples are recognised by the start of their first text.
    training = items[(items["lane"] == "train") & (items["state"] == "labeled")]
    starts = [text[:30] for text in training[campaign.content[0]]]
    examples = [m["content"] for r in server.requests for m in r.messages[:-1] if m["role"] == "user"]
    assert examples and all(any(start in example for start in starts) for example in examples)


def test_test_and_audit_labels_make_no_difference_to_any_request(small, messages):
    small.retrain()
    small.route(target_accuracy=0.9, audit=True, to="audit.csv")
    prompts = []
    for name, label in zip("ab", sorted(set(messages["label"])), strict=False):
        project = Project(shutil.copytree(small.folder, name))
        project.pull(pd.read_csv("audit.csv", dtype=str).assign(label=label))
        tests = with_answers(project).query("lane == 'test' and state == 'labeled'")
        project.add(tests[["id"]].assign(label=label))
        with chat_server(knowing(messages)) as server:
            assert {"training", "test", "audit"} <= project.suggest("scripted").asked_about.keys()
        prompts.append(sorted(request.prompt for request in server.requests))
    assert prompts[0] == prompts[1]


def test_a_dry_run_needs_no_address_and_shows_what_is_then_sent(small, messages, stored, cli):
    before = stored(small), sorted(small.folder.rglob("*"))
    planned = small.suggest("scripted", k=12, dry_run=True)
    shown = cli("suggest", "-C", small.folder, "--model", "scripted", "--k", 12, "--dry-run").stdout
    assert (stored(small), sorted(small.folder.rglob("*"))) == before
    assert all(message["content"] in shown for message in planned.prompt)
    assert "12 requests would be made" in shown and f"about {planned.estimated_tokens:,} tokens" in shown
    with pytest.raises(AlloopError, match="OPENAI_BASE_URL is not set"):
        small.suggest("scripted")
    with chat_server(knowing(messages)) as server:
        done = small.suggest("scripted", k=12)
    assert server.requests[0].messages == planned.prompt
    assert (done.requests, done.asked_about, done.left) == (12, planned.asked_about, planned.left)
    assert done.tokens_in < planned.estimated_tokens < 3 * done.tokens_in  # The server counts words.


def test_it_says_what_goes_where_before_the_first_request_and_stores_no_address(small, messages, cli):
    key, lines = "sk-0123456789abcdefghij", []
    with chat_server(lambda request: Said(knowing(messages)(request), confidence=0.75), key) as server:
        small.suggest("org/model:8b", k=5, say=lambda line: lines.append((line, len(server.requests))))
        printed = cli("suggest", "-C", small.folder, "--model", "org/model:8b", "--k", 7, "--json")
        shown = cli("suggest", "-C", small.folder, "--model", "org/model:8b", "--k", 2).stdout
    [(line, sent)] = lines
    assert (
        sent == 0 and f"up to 5 texts to 'org/model:8b' at {server.url}" in line and "training labels" in line
    )
    assert f"7 texts to 'org/model:8b' at {server.url}" in printed.stderr and printed.json["left"] == 8
    assert "Tokens used" in shown and "Left to ask: 6 items" in shown and shown.rstrip().endswith("retrain`.")
    source = asked_sources(small)["org/model:8b"]
    assert (source.requests, source.tokens_in) == (14, sum(request.tokens for request in server.requests))
    assert stored_answers(small)["confidence"].tolist() == pytest.approx([0.75] * 14)
    kept = b"".join(path.read_bytes() for path in small.folder.rglob("*") if path.is_file())
    assert key.encode() not in kept and b"127.0.0.1" not in kept


def test_a_run_without_k_is_capped_and_no_item_is_asked_about_twice(small, messages, monkeypatch, stored):
    monkeypatch.setattr(suggest, "USUAL_REQUESTS", 14)
    monkeypatch.setattr(requests, "CHUNK", 9)
    small.add(messages[10:20][["text"]].assign(id=list("abcdefghij")))
    with chat_server(knowing(messages)) as server:
        assert [(run.requests, run.left) for run in map(small.suggest, ["m", "m"])] == [(14, 6), (6, 0)]
        before = stored(small)
        assert small.suggest("m").requests == 0 and stored(small) == before
    assert sorted(asked_texts(server)) == sorted(messages["text"][:20])


def test_an_unusable_reply_is_paid_for_once_and_a_failure_is_asked_again(small, messages):
    odd, long, unlucky, unclassed = messages["text"][10:14]
    script = {odd: "a poem", long: too_long(), unlucky: error(400, "Not today."), unclassed: "(no class)"}
    with chat_server(lambda request: script.get(text_of(request)) or knowing(messages)(request)) as server:
        first = small.suggest("m")
        assert (first.answers, first.unusable, first.failed, first.left) == (16, 3, 1, 1)
        assert "'a poem'" in said(first) and "too long" in said(first) and len(stored_answers(small)) == 16
        server.script = knowing(messages)
        small.suggest("m")
        assert sorted(asked_texts(server)[20:]) == sorted([unlucky, long])
        small.add(messages[10:11][["id"]].assign(label=""), suggestions="m")
        small.suggest("m")
        assert asked_texts(server)[22:] == [odd]


def test_it_stops_when_nearly_every_reply_is_unusable(make_project, messages, cli):
    project = make_project(messages[:100][["text"]], labels=["a", "b"])
    with chat_server(lambda request: "As a language model, I wonder.") as server:
        printed = cli("suggest", "-C", project.folder, "--model", "m", code=1).stderr
    assert "I wonder" in printed and "Kept 0 answers" in printed
    assert 30 <= len(server.requests) == asked_sources(project)["m"].unusable < 60
    assert not project.status().sources


def test_a_changed_prompt_is_a_new_source_and_a_files_source_is_left_alone(small, messages):
    small.add(messages[:3][["id", "label"]], suggestions="M")
    with chat_server(knowing(messages)):
        first = small.suggest("m", k=4)
        configure(small, "annotation", instructions="Think of the patient.")
        changed = small.suggest("m", k=5)
        configure(small, "annotation", instructions="")
        back = small.suggest("m", k=2)
    assert (first.source, changed.source, back.source) == ("m (2)", "m (3)", "m (2)")
    assert "Another source" in said(first) and "prompt differs" in said(changed) and not back.notes
    assert stored_answers(small)["source"].value_counts().to_dict() == {"M": 3, "m (2)": 6, "m (3)": 5}


def test_a_renamed_class_is_said_to_start_a_new_source_before_anything_is_paid_for(small, messages):
    lines = []
    with chat_server(lambda request: "renamed") as server:
        small.suggest("m", k=1)
        small.rename_class(messages["label"][0], "renamed")
        assert "asked about anew" in said(small.suggest("m", dry_run=True))
        small.suggest("m", k=1, say=lambda line: lines.append((line, len(server.requests))))
    [(line, sent)] = lines
    assert sent == 1 and "new source, 'm (2)', for which every item is asked about anew" in line


def test_k_caps_the_requests_even_if_an_item_takes_two(small, messages):
    with chat_server(lambda request: Said(knowing(messages)(request), reasoning="hmm " * 1000)) as server:
        done = small.suggest("m", k=3)
    assert done.requests == len(server.requests) == asked_sources(small)["m"].requests == 3
    assert (done.answers, done.left) == (2, 18)


def test_blank_answers_drop_a_source(small, messages):
    with chat_server(knowing(messages)):
        small.suggest("m", k=3)
    ids = pd.read_parquet(small.folder / "pool.parquet", columns=["id"])
    small.add(ids.assign(suggestion=""), suggestions="m")
    assert stored_answers(small).empty and asked_sources(small)["m"].requests == 3


@pytest.mark.parametrize("arguments", [{"model": " "}, {"model": "m", "k": 0}])
def test_wrong_calls(small, arguments):
    with pytest.raises(UsageError):
        small.suggest(**arguments)
