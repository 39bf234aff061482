"""Reading a reply to a table's questions: each cell that is stated is kept, and the others stay open."""

import json

import pytest

from alloop.errors import InvalidAnswerError
from alloop.loop.intake.replies import read_reply
from alloop.settings import Settings
from alloop.tasks import task_class

QUESTIONS = {"first_name": "Who is calling?", "time": "When: at what time?", "drugs": "Which drugs?"}
TEXT = "None of us know why Ana Li took aspirin and 4 ibuprofen at 7:15 PM. Allergies? Unknown. Thanks"
WHOLE = ["Ana Li", "7:15 PM", "aspirin; ibuprofen"]
NO, OPEN = "No answer", None


def cells(reply, questions=QUESTIONS):
    labels, item = (
        task_class("questions")(Settings(task="questions", questions=questions), {}).labels,
        {"text": TEXT},
    )
    read = dict(
        line.split(": ", 1) for line in labels.as_reply(read_reply(labels, reply, item), item).splitlines()
    )
    return [read.get(name) for name in questions]


@pytest.mark.parametrize(
    "reply",
    [
        "first_name: Ana Li\ntime: 7:15 PM\ndrugs: aspirin; ibuprofen",
        "drugs: ibuprofen, aspirin | TIME: 7:15 pm | First name: ana li",
        'first_name: "Ana Li", time: `7:15 PM`, drugs: "aspirin", "ibuprofen".',
        "Sure! Here they are:\n\n- **first_name**: Ana Li.\n- **Time:** 7:15 PM\n"
        "- **drugs**: **aspirin**; **ibuprofen**\n\nLet me know if you need more.",
        "Here you go: first_name: Ana Li; time: 7:15 PM; drugs: aspirin; ibuprofen",
        "```\nfirst_name = Ana Li\ntime - 7:15 PM (in the evening)\ndrugs: ['aspirin', 'ibuprofen']\n```",
        "1. Who is calling? Ana Li\n2. When: at what time?\nAnswer: 7:15 PM\n3. Which drugs?\n"
        "1. aspirin\n2. ibuprofen",
        "first_name: Who is calling? Ana Li\ntime (When: at what time?): 7:15 PM\ndrugs: aspirin\n"
        "- ibuprofen",
        "1. Ana Li\n2) 7:15 PM\n3: aspirin; ibuprofen",
        "**Q1:** Ana Li\nQuestion 2: 7:15 PM\nA3. aspirin; ibuprofen",
        "### first_name\nAna Li\n\n### time\n7:15 PM\n\n### drugs\n* aspirin\n* ibuprofen\n"
        "That is all of them.",
        "| Question | Answer |\n|---|---|\n| first_name | Ana Li |\n| time | 7:15 PM |\n"
        "| drugs | aspirin, ibuprofen |",
        'Here: {"first_name": "Ana Li", "time": ["7:15 PM"], "drugs": ["aspirin", "ibuprofen"], '
        '"reason": "x"}',
        '```json\n{"answers": {\n"1": "Ana Li",\n'
        '"When: at what time?": {"answer": "7:15 PM", "confidence": 1},\n'
        '"drugs": "aspirin; ibuprofen"}}\n```\nI hope that helps.',
        '[{"question": "Who is calling?", "answer": "Ana Li"}, {"name": "time", "answer": "7:15 PM"}, '
        '{"label": "drugs", "text": "aspirin"}, {"label": "drugs", "text": "ibuprofen"}]',
        "<think>time: No answer</think><answer>first_name: Ana Li\ntime: 7:15 PM\n"
        "drugs: aspirin; ibuprofen</answer>",
        "time: 4\nNo, wait.\nFinal answers:\nfirst_name: Ana Li\ntime: 7:15 PM\ndrugs: aspirin; ibuprofen",
        "first_name: Ana Li\n  - She is named in the text.\ntime: 7:15 PM\nReason: it says so\n"
        "drugs: aspirin; ibuprofen\n\nExplanation:\n- time: The text gives just one time.",
    ],
)
def test_replies_as_models_write_them(reply):
    assert cells(reply) == WHOLE


@pytest.mark.parametrize(
    "nothing",
    ["No answer", "**no answer.**", "N/A", "None", "null", "[]", "Not mentioned in the text.", "(none)"],
)
def test_ways_to_say_that_there_is_no_answer(nothing):
    assert cells(f"first_name: {nothing}\ntime: {nothing} (it does not say)") == [NO, NO, OPEN]
    assert cells(nothing) == [NO] * 3


def test_such_words_are_an_answer_where_the_text_gives_them_as_one():
    assert cells("drugs: Unknown\ntime: none\nfirst_name: -") == [NO, NO, "Unknown"]
    assert cells(json.dumps({"first_name": None, "time": "", "drugs": 4})) == [NO, NO, "4"]


@pytest.mark.parametrize(
    "doubtful",
    [
        "",
        "drugs:",
        "drugs: paracetamol",
        "drugs: no",  # It is only in "know".
        "drugs: aspirin; paracetamol",
        "drugs:\n- aspirin\n- paracetamol",
        "drugs: aspirin\ndrugs: ibuprofen",
        "drugs: aspirin\nOn second thought:\ndrugs: paracetamol",
        "drugs: aspirin\n- No answer",
        "drugs: Which drugs?",
        "The drugs are aspirin and ibuprofen.",
        "pills: aspirin",
        "Q12: aspirin",
        '{"drugs": true}',
        "drugs: " + "aspirin; " * 2000,
    ],
    ids=lambda reply: reply[:50],
)
def test_a_doubtful_cell_stays_open_and_costs_the_others_nothing(doubtful):
    assert cells(f"first_name: Ana Li\n{doubtful}\ntime: No answer") == ["Ana Li", NO, OPEN]


@pytest.mark.parametrize(
    "reply",
    [
        "Ana Li",
        "7:15 PM",
        "first_name: Bob",
        "1. Ana\n2. Li\n3. aspirin\n4. ibuprofen",
        "<think>time: 7:15 PM",
        "{}",
    ],
)
def test_a_reply_with_no_readable_cell_is_unusable(reply):
    with pytest.raises(InvalidAnswerError):
        cells(reply)


@pytest.mark.parametrize(
    "reply", ["aspirin; ibuprofen", "Answer: aspirin, ibuprofen", "1. aspirin\n2. ibuprofen"]
)
def test_an_only_question_need_not_be_named(reply):
    assert cells(reply, {"drugs": "Which drugs?"}) == WHOLE[2:]


def test_awkward_names_are_told_apart():
    questions = dict.fromkeys(
        ["name", "answer", "2", "1", "C++", "C#", "dose", "dose - unit", "账单"], "What?"
    )
    said = ["Ana", "Li", "aspirin", "4", "took", "why", "ibuprofen", "PM", "us"]
    named = dict(zip(questions, said, strict=True))
    assert cells("\n".join(f"{name}: {words}" for name, words in named.items()), questions) == said
    assert cells(json.dumps(named), questions) == said
