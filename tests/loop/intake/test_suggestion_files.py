"""Files of another model's answers, among them the output of OpenAI's Batch API."""

import json
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from tests.support.chat_server import Said, chat_server
from tests.support.paths import INPUTS

ROWS = pd.DataFrame(
    [{"id": f"0-{n}", "text": f"synthetic text {n}", "label": f"c{n % 6}"} for n in range(600)]
)


@pytest.fixture
def project(make_project):
    return make_project(ROWS.drop(columns="label"), labels=sorted(set(ROWS["label"])), test_size=150)


def messages_project(**options):
    project = Project("messages")
    project.init(
        INPUTS / "messages.csv", **(options or {"labels": ["billing", "delivery"], "encoder": "ngram"})
    )
    return project


def suggested(project, column="value"):
    """What is stored for each id. The classes' ids count from 1, in the order in which they were named."""
    pool, said = (pd.read_parquet(project.folder / f"{name}.parquet") for name in ("pool", "suggestions"))
    return said.merge(pool[["key", "id"]]).set_index("id")[column].dropna().to_dict()


def batch_file(bodies, status_code=200):
    lines = [
        {
            "id": "batch_req",
            "custom_id": name,
            "response": {"status_code": status_code, "body": body},
            "error": None,
        }
        for name, body in bodies.items()
    ]
    Path("batch.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return "batch.jsonl"


def chat(content, finish_reason="stop", refusal=None):
    return {
        "choices": [{"message": {"content": content, "refusal": refusal}, "finish_reason": finish_reason}]
    }


def response(*parts, status="completed"):
    """A body of the Responses API, whose reasoning names the class billing."""
    reasoning = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "billing"}]}
    return {"status": status, "output": [reasoning, {"type": "message", "content": list(parts)}]}


def test_a_language_models_file(project):
    rows = ["id,Prediction,confidence", '0-0,"C1.",90%', "0-1,**c2**,0.4", "0-2,I cannot tell,", "0-3,,"]
    Path("llm.csv").write_text("\n".join(rows))
    added = project.add("llm.csv", suggestions="llm")
    assert (added.suggestions, added.labels, added.items) == (2, 0, 0) and "I cannot tell" in " ".join(
        added.notes
    )
    assert (
        project.add(
            pd.DataFrame({"text": ["new"], "label": ["c1"], "score": [1], "mine": [2]}), suggestions="llm"
        ).items
        == 1
    )
    assert {"mine"} == {"mine", "score", "user_label"} & set(pd.read_parquet(project.folder / "pool.parquet"))
    assert (project.status().train_labels, len(project.status().classes)) == (0, 6)
    for rows, cause in [
        (ROWS.assign(label="other"), "no suggestion that can be read"),
        (ROWS.assign(prediction="c1"), "either could be"),
        (ROWS.assign(confidence="sure"), "not a number"),
    ]:
        with pytest.raises(AlloopError, match=cause):
            project.add(rows, suggestions="llm")


def test_a_source_cannot_be_flattered_or_lost(make_project):
    project = make_project(
        ROWS.assign(label=ROWS["label"][:300]).rename(columns={"id": "ticket", "text": "body"}),
        id_column="ticket",
        text_column="body",
    )

    def stored():
        return pd.read_parquet(project.folder / "suggestions.parquet").set_index("source")

    trained_on_them = ROWS.assign(label=ROWS["label"][:300].reindex(ROWS.index, fill_value="c0"))
    assert "repeats" in " ".join(project.add(trained_on_them[["id", "label"]], suggestions="old").notes)
    assert project.status().sources[0].test_items == 0

    finished = ROWS[:400].assign(labeled_by=["person"] * 10 + ["model"] * 390)[["id", "label", "labeled_by"]]
    assert project.add(finished.drop(range(10, 300)), suggestions="finished").suggestions == 100
    by_text = ROWS[500:510].rename(columns={"text": "body"}).drop(columns="id")
    assert project.add(by_text, suggestions="llm").rows == 0
    project.add(by_text.assign(label=["Error 429"] * 9 + ["c1"]), suggestions="llm")
    assert len(stored().loc["llm"]) == 10
    project.add(
        pd.DataFrame({"id": "0-9", "prediction": ["c2", "c3"], "score": [0.9, 0.1]}), suggestions="top"
    )
    assert stored().loc["top", "confidence"] == 0.9


def test_replies_with_reasoning_are_all_read():
    project = messages_project()
    assert project.add(INPUTS / "replies-with-reasoning.csv", suggestions="llm").notes == []
    assert suggested(project) == {"m1": "1", "m2": "2", "m3": "1", "m4": "2", "m5": "1", "m6": "2"}


def test_several_labels_are_read_above_a_reason():
    project = messages_project(task="multilabel", labels=["billing", "delivery", "urgent"])
    project.add(INPUTS / "replies-several-labels.jsonl", suggestions="llm")
    assert suggested(project) == {"m1": "1 3", "m2": "2", "m3": "1"}


def test_a_stated_confidence_is_kept_unless_a_column_has_one():
    project = messages_project()
    replies = pd.DataFrame(
        {"id": ["m1", "m2"], "label": ['{"confidence": 0.8, "label": "billing"}', "billing"]}
    )
    project.add(replies, suggestions="llm")
    assert suggested(project, "confidence") == {"m1": pytest.approx(0.8)}
    project.add(replies.assign(score=[5, 7]), suggestions="llm")
    assert suggested(project, "confidence") == {"m1": 5, "m2": 7}


def test_no_class_is_counted_and_withdraws_the_earlier_answer():
    project = messages_project()
    project.add(pd.DataFrame({"id": ["m1", "m2"], "label": "billing"}), suggestions="llm")
    added = project.add(pd.DataFrame({"id": ["m1"], "label": "Label: (no class)"}), suggestions="llm")
    assert suggested(project) == {"m2": "1"} and "1 answer" in added.notes[0] and "no class" in added.notes[0]


def test_batch_output_is_matched_by_custom_id_and_adds_nothing_to_the_pool():
    project = messages_project()
    pool = pd.read_parquet(project.folder / "pool.parquet")
    project.add(pd.DataFrame({"id": ["m5"], "label": "billing"}), suggestions="llm")
    added = project.add(INPUTS / "batch-output.jsonl", suggestions="llm")
    assert added.suggestions == 5 and "1 failed" in added.notes[0]
    # The failed request has not withdrawn the earlier answer.
    assert suggested(project) == {"m1": "1", "m2": "2", "m3": "1", "m4": "2", "m5": "1", "m6": "2"}
    assert pd.read_parquet(project.folder / "pool.parquet").equals(pool)


def test_requests_without_a_whole_reply_are_counted_by_cause(project):
    text = {"type": "output_text", "text": "c1"}
    bodies = [
        response(text),
        {"choices": [{"text": " c2", "finish_reason": "stop"}]},
        chat([{"type": "text", "text": "c3"}]),
        chat("c1", "length"),
        response(text, status="incomplete"),
        chat(None, refusal="I cannot help."),
        chat("c1", "content_filter"),
        response({"type": "refusal", "refusal": "I cannot help."}),
        response(text, status="failed"),
        {"choices": []},
        chat(None),
    ]
    added = project.add(batch_file(dict(zip(ROWS["id"], bodies, strict=False))), suggestions="llm")
    assert suggested(project) == {"0-0": "2", "0-1": "3", "0-2": "4"}
    assert "2 failed, 3 refused, 2 cut off by the limit on tokens, 1 with no text" in added.notes[0]


@pytest.mark.parametrize(
    ("task", "content", "answer", "value"),
    [
        ("pairs", {"text": "Ana left", "text_pair": "She went"}, "b", "2"),
        ("multilabel", {"text": "Ana left"}, "a; b", "1 2"),
        ("ner", {"text": "Ana left"}, "Ana = b", "0:3:2"),
        ("qa", {"question": "Who left?", "context": "Ana left"}, "Ana", "0:3"),
    ],
)
def test_batch_output_serves_the_other_tasks(make_project, task, content, answer, value):
    options = {"encoder": "bidaf"} if task == "qa" else {"labels": ["a", "b"]}
    project = make_project(pd.DataFrame([{"id": "1", **content}]), task=task, test_size=0, **options)
    project.add(
        batch_file({"1": chat(f"<think>Hm.</think>\nSo I say.\nAnswer: {answer}")}), suggestions="llm"
    )
    assert suggested(project) == {"1": value}


def test_batch_output_that_cannot_be_used_is_refused_with_the_way_out():
    project, file = messages_project(), INPUTS / "batch-output.jsonl"
    for take in (project.add, Project("other").init):
        with pytest.raises(AlloopError, match="--suggestions NAME"):
            take(file)
    with pytest.raises(AlloopError, match="line 1: the `custom_id` 'request-1' is not in the pool"):
        project.add(batch_file({"request-1": chat("billing")}), suggestions="llm")
    with pytest.raises(AlloopError, match="line 2 has no `custom_id`"):
        project.add(batch_file({"m1": chat("billing"), None: chat("billing")}), suggestions="llm")
    with pytest.raises(AlloopError, match="no request has a reply: 1 failed"):
        project.add(batch_file({"m1": {"error": {"message": "No quota."}}}, 429), suggestions="llm")


def test_a_users_own_rows_may_have_the_fields_of_batch_output():
    project = messages_project()
    Path("mine.jsonl").write_text(json.dumps({"custom_id": "a", "response": {"by": "Ana"}, "text": "Hello"}))
    assert project.add("mine.jsonl").items == 1


def test_a_server_without_log_probabilities_gives_the_confidence_that_its_reply_states():
    project, reply = messages_project(), '{"label": "billing", "confidence": 0.8}'
    with chat_server(
        lambda request: Said(reply, tokens=[(reply, 0.5)] if "box" in request.question else None)
    ):
        project.suggest("scripted")
    confidences = suggested(project, "confidence")
    assert (confidences["m1"], confidences["m6"]) == pytest.approx((0.8, 0.5))
