"""Reading a language model's reply: every stated answer is found, and no other is made up."""

import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop import tasks
from alloop.errors import InvalidAnswerError
from alloop.loop.intake.replies import read_reply, stated_confidence
from alloop.store.log import NO_CLASS
from tests.support.campaign import FEW_QUESTIONS, settings_for

NAMES = ["billing", "delivery", "Answer", "Label: odd", "cards, loans", "etc.", "A*", "A", "账单", "0"]
TEXT = (
    "None of us know - Ana Li left Paris, Texas for the U.S. in 2012 "
    'with {"a": 1} or {(1, 2): 3} Answer: yes\nmaybe'
)
ITEM = dict.fromkeys(["text", "context"], TEXT)
QUOTES = [
    "Ana Li",
    "Paris, Texas",
    "U.S.",
    '{"a": 1}',
    "{(1, 2): 3}",
    "Answer: yes",
    "Answer: yes\nmaybe",
    "2012",
]


@cache
def labels_of(task, *more):
    names = {} if task in ("qa", "questions") else {str(n): name for n, name in enumerate([*NAMES, *more], 1)}
    return tasks.task_class(task)(settings_for(task), names).labels


def read(task, reply, *more):
    """The reply's answer as people see it."""
    labels = labels_of(task, *more)
    return labels.display(read_reply(labels, reply, ITEM), ITEM)


@pytest.mark.parametrize(
    ("task", "reply", "answer"),
    [
        ("classification", "Label: “delivery”。", "delivery"),
        ("classification", '```json\n{"label": "delivery"}\n```', "delivery"),
        ("classification", "billing\n\nBecause delivery is not meant.", "billing"),
        ("classification", "billing\nDouble charge", "billing"),
        ("classification", "billing\nLabel: billing\nConfidence: high", "billing"),
        ("classification", "Answer: billing\nWait, it never came.\nFinal answer: delivery", "delivery"),
        ("classification", "Options:\nbilling\ndelivery\nThe answer is: delivery", "delivery"),
        ("classification", "{'Topic': 'billing', 'explanation': 'delivery'}", "billing"),
        ("classification", '{"label": ["billing"], "text": "delivery"}', "billing"),
        ("classification", '{"label": "billing", "reason": "It says </think> delivery"}', "billing"),
        ("multilabel", '- "billing"\n- delivery', "billing; delivery"),
        ("multilabel", "Labels:\n1. **cards, loans**\n2. etc.\n\nReason: both.", "cards, loans; etc."),
        ("multilabel", "billing\ndelivery\nMoney was taken twice.", "billing; delivery"),
        ("multilabel", '"billing", "delivery".', "billing; delivery"),
        ("multilabel", 'Sure:\n```json\n[\n  "billing",\n  "A"\n]\n```', "billing; A"),
        ("multilabel", '{"Answer": true, "billing": false}', "Answer"),
        ("multilabel", '{"labels": 0}', "0"),
        ("multilabel", '{"labels": [], "reason": "billing"}', "(none)"),
        ("multilabel", "None.", "(none)"),
        ("ner", '[{"text": "Ana", "label": "A"}]', "Ana = A"),
        ("ner", 'Found: {"entities": [{"text": "Ana", "type": "A", "start": 0, "end": 2}]}', "Ana = A"),
        ("ner", "Here are the entities:\n- Ana = A\n- Paris = billing", "Ana = A; Paris = billing"),
        ("ner", "Ana = A, Paris = A", "Ana = A; Paris = A"),
        ("ner", "[]", "(none)"),
        ("qa", "None", "No answer"),
        ("qa", '{"answer": null, "reason": "Paris"}', "No answer"),
        ("qa", 'The context says:\n"Ana Li left Paris"\nAnswer: Paris', "Paris"),
    ],
)
def test_a_reply_in_a_models_own_words(task, reply, answer):
    assert read(task, reply) == answer


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        ("classification", "not billing"),
        ("classification", "billing or delivery"),
        ("classification", "billing\nor delivery"),
        ("classification", "billing\ndelivery"),
        ("classification", "billing?"),
        ("classification", "none"),
        ("classification", "billing\nLabel: delivery"),
        ("classification", "billing\nOn second thought, no.\nLabel: refunds"),
        ("classification", "Label: billing\nText: Where is my box?\nLabel: delivery"),
        ("classification", "Wrong label: billing"),
        ("classification", "<think>\nLabel: billing"),
        ("classification", "billing\n</think>"),
        ("classification", '<think>{"label": "billing"}</think>I cannot tell.'),
        ("classification", '{"reason": "billing"}'),
        ("classification", '{"label": "refunds", "category": "billing"}'),
        ("classification", '{"label": "billing", "answer": "delivery"}'),
        ("classification", '{"label": ["billing", "delivery"]}'),
        ("classification", '{"options": [\n{"label": "billing"}'),
        ("classification", 'It is not {"label": "billing"} at all'),
        ("multilabel", "billing; refunds"),
        ("multilabel", "billing\nrefunds"),
        ("multilabel", "- billing\n- asks for the money back"),
        ("multilabel", "billing\nMoney was taken twice.\ndelivery\nThe box is lost."),
        ("multilabel", '[{"start": 0, "end": 4, "label": "A"}]'),
        ("multilabel", ";"),
        ("multilabel", "..."),
        ("ner", "Ana = A\nthe city of Rome = A"),
        ("ner", "Ana = A; Paris = CITY"),
        ("ner", '["Ana"]'),
        ("qa", "Rome"),
        ("qa", "No."),
        ("qa", "12"),
        ("qa", "Paris\n2012"),
    ],
)
def test_a_doubtful_reply_gives_no_answer(task, reply):
    with pytest.raises(InvalidAnswerError):
        read(task, reply)


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_a_class_may_be_called_none(task):
    assert read(task, "Nothing is wrong.\nLabel: None.", "none") == "none"


def test_no_class_is_told_apart_from_an_unreadable_reply():
    assert read_reply(labels_of("classification"), "Label: (no class)", ITEM) == NO_CLASS


@pytest.mark.parametrize("task", tasks.task_names())
def test_a_reply_that_runs_on_and_on_is_merely_unreadable(task):
    for piece in ["{", '{"', '["\\', '{"a":', " ", "*", "[\n", "<think>", "Label: ", "word. "]:
        with pytest.raises(InvalidAnswerError):
            read(task, piece * 1500)


MARKS = ["{}", "{}.", "{}!", "**{}**", "“{}”", "`{}`.", "```\n{}\n```", "<answer>{}</answer>"]
PLACES = [
    "{}",
    "{}\n\nThat is why it is not delivery.",
    "Label: {}",
    "It could be delivery, at first sight.\n\n**Final answer:** {}",
    "It is not delivery. **Answer**: {}\nReason: see above.",
    "### Answer:\n{}",
]
AROUND_JSON = [
    "{}",
    "```json\n{}\n```",
    "It is not delivery: {}",
    "Here it is.\n```\n{}\n```\nI hope that helps.",
]
THINKING = ["{}", "<think>\nLabel: delivery\n</think>\n\n{}", "delivery</think>{}"]


def typed_answers(task):
    names, quotes = st.sampled_from(NAMES), st.sampled_from(QUOTES)
    if task == "qa":
        return quotes | st.just("No answer")
    if task == "questions":
        cell = st.lists(quotes, max_size=2).map(lambda entries: "; ".join(entries) or "No answer")
        return st.dictionaries(st.sampled_from([*FEW_QUESTIONS]), cell, min_size=1).map(json.dumps)
    if not labels_of(task).is_set:
        return names
    entry = st.builds("{} = {}".format, st.sampled_from(QUOTES[:3]), names) if task == "ner" else names
    return st.lists(entry, max_size=3).map(lambda entries: "; ".join(entries) + ";" if entries else "(none)")


@pytest.mark.parametrize("task", tasks.task_names())
@given(data=st.data())
def test_any_displayed_answer_reads_back_in_any_dressing(task, data):
    def dressed(text, *dressings):
        for forms in dressings:
            text = data.draw(st.sampled_from(forms)).format(text)
        return text

    labels = labels_of(task)
    value = labels.parse(data.draw(typed_answers(task)), ITEM)
    # A table is displayed without its empty cells, but a reply that leaves a cell out has not answered it.
    shown = (labels.as_reply if task == "questions" else labels.display)(value, ITEM)
    fields = [(labels.column, shown), ("reason", 'Not "delivery" {at all}.'), ("confidence", 0.5)]
    as_json = json.dumps(
        dict(data.draw(st.permutations(fields))), indent=data.draw(st.sampled_from([None, 2]))
    )
    for reply in (dressed(shown, MARKS, PLACES, THINKING), dressed(as_json, AROUND_JSON, THINKING)):
        assert read_reply(labels, reply, ITEM) == value, reply


@pytest.mark.parametrize(
    ("reply", "confidence"),
    [
        ('Sure:\n```json\n{\n"label": "a",\n"Confidence": 0.8\n}\n```', 0.8),
        ('{"label": "a", "probability": "85%"}', 0.85),
        ('{"label": "a", "confidence": "High"}', 0.9),
        ('{"label": "a", "confidence": NaN}', None),
        ('{"label": "a", "confidence": "who knows"}', None),
        ('<think>{"confidence": 0.1}</think>a', None),
        ("a", None),
    ],
)
def test_a_stated_confidence(reply, confidence):
    assert stated_confidence(reply) == confidence
