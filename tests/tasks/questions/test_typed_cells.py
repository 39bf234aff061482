"""A cell's words are found in the text as people and spreadsheets write them, and are never misread."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alloop.errors import InvalidAnswerError
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.questions import voting
from alloop.tasks.questions.cells import as_typed, cells_of, is_blank, typed_spans, value_from, words_of
from tests.support.tables import IDS, QUESTIONS, texts_with_cells

BOOKING = "Table for 12 at 10:30 on August 23, 2019, or 2 at 7 pm in room 007. It’s £5 or 2.50 for Tuesdays."


def read(typed, text):
    return list(dict.fromkeys(text[start:end] for start, end in sorted(typed_spans(typed, text))))


@pytest.mark.parametrize(
    ("typed", "text", "expected"),
    [
        ("aspirin; codeine", "Codeine and aspirin", ["Codeine", "aspirin"]),
        ("aspirin,codeine", "aspirin and codeine", ["aspirin", "codeine"]),
        (" ASPIRIN \r\n codeine;", "aspirin and codeine", ["aspirin", "codeine"]),
        (
            "sore; worse at night; cough",
            "sore; worse at night, and a cough",
            ["sore; worse at night", "cough"],
        ),
        ('"sore"; "worse"', "sore; worse", ["sore", "worse"]),
        ("Smith, J; Jones", "Jones and Smith, J", ["Jones", "Smith, J"]),
        ("“it's £5”", BOOKING, ["It’s £5"]),
        ('the "blue" one', 'I take the "blue" one', ['the "blue" one']),
        ("José", unicodedata.normalize("NFD", "Ask José."), [unicodedata.normalize("NFD", "José")]),
        ("'-5 degrees", "It is -5 degrees", ["-5 degrees"]),
        ("[1, 2]", "as in [1, 2]", ["[1, 2]"]),
        ("['aspirin' 'codeine']", "aspirin and codeine", ["aspirin", "codeine"]),
        ('[{"text": "male", "answer_start": 2}]', "female", ["male"]),
        ("Tuesday", BOOKING, ["Tuesday"]),
        ("10", "10mg", ["10"]),
        ('"2"', "for 12", ["2"]),
        ("阿司匹林；布洛芬", "我吃了阿司匹林和布洛芬。", ["阿司匹林", "布洛芬"]),
        ("阿司匹林、布洛芬", "我吃了阿司匹林和布洛芬。", ["阿司匹林", "布洛芬"]),
        ("None", "Allergies: none.", ["none"]),
        *((typed, BOOKING, []) for typed in ("no answer.", "N/A", "None", "-", "[]", '{"text": []}')),
        # as spreadsheets and pandas rewrite them
        ("2.0", BOOKING, ["2"]),
        ("2.5", BOOKING, ["2.50"]),
        ("£5.00", BOOKING, ["£5"]),
        ("7", "room 007", ["007"]),
        ("1000", "1,000 mg", ["1,000"]),
        ("10:30:00", BOOKING, ["10:30"]),
        ("19:00:00", BOOKING, ["7 pm"]),
        ("7:00 PM", BOOKING, ["7 pm"]),
        ("23-Aug", BOOKING, ["August 23"]),
        ("2027-08-23", BOOKING, ["August 23"]),
        ("2019-08-23 00:00:00", BOOKING, ["August 23, 2019"]),
        ("2,5", BOOKING, ["2.50"]),
        ("23 Aug 2019", BOOKING, ["August 23, 2019"]),
        ("2019/08/23", BOOKING, ["August 23, 2019"]),
        ("02-Jan", "take 1/2 a pill", ["1/2"]),
    ],
)
def test_a_typed_cell_gives_the_words_of_the_text(typed, text, expected):
    assert read(typed, text) == expected


@pytest.mark.parametrize(
    ("typed", "text", "cause"),
    [
        ("2", "for 12", "part of a longer"),
        ("2.0", "for 12", "not in the text"),
        ("5 mg", "2.5 mg", "part of a longer"),
        ("2", "2.5 mg", "part of a longer"),
        ("male", "a female", "part of a longer"),
        ("no", "not yet", "part of a longer"),
        ("2", "一共12个人", "part of a longer"),
        ("2,5", "2 or 5", "not in the text"),
        ("aspirin; codein e", "aspirin and codeine", "'codein e' is not in the text"),
        ("2027-01-02", "on 1/2 or 2/1", "not in the text"),
        ("24-Aug", BOOKING, "not in the text"),
        (";", "words", "not in the text"),
    ],
)
def test_words_that_the_text_lacks_are_refused(typed, text, cause):
    with pytest.raises(InvalidAnswerError, match=cause):
        typed_spans(typed, text)


def test_only_the_places_that_fit_are_marked():
    assert typed_spans("5", "2.5 mg, then 5mg, then 15") == [(13, 14)]
    assert typed_spans("2", "12个人和2个小孩") == [(5, 6)]
    assert typed_spans('{"text": ["ten"], "answer_start": [7]}', "ten or ten") == [(7, 10)]


def test_what_programs_write_for_a_missing_value_is_blank():
    assert all(is_blank(typed, BOOKING) for typed in (" ", "NA", "nan", "#N/A", '{"text": null}'))
    assert not any(is_blank(typed, "my nan") for typed in ("nan", "N/A", "[]"))


@settings(max_examples=200)
@given(texts_with_cells())
def test_every_value_keeps_its_words_when_it_is_written_and_read(labels, case):
    text, cells = case
    expected = {question: words_of(spans, text) for question, spans in cells.items()}
    for question, spans in cells.items():
        typed = as_typed(spans, text)
        assert not is_blank(typed, text) and words_of(typed_spans(typed, text), text) == expected[question]
    shown = labels.display(value_from(cells, IDS), {"text": text})
    parsed = cells_of(labels.parse(shown, {"text": text}), IDS)
    assert {question: words_of(spans, text) for question, spans in parsed.items()} == expected


@pytest.fixture(scope="module")
def labels():
    return task_class("questions")(Settings(task="qa", questions=QUESTIONS), {}).labels


def test_words_that_look_like_another_cell_stay_in_their_own(labels):
    item = {"text": "one | dose: two"}
    assert labels.parse(labels.display("0:15:1", item), item) == "0:15:1"
    assert labels.parse("drug: one\nDrug: two", item) == "0:3:1 12:15:1"


APART = st.lists(st.sampled_from([(0, 4), (5, 9), (10, 14)]), max_size=2)


@given(st.lists(st.dictionaries(st.sampled_from(IDS), APART), min_size=1, max_size=5), st.data())
def test_a_vote_goes_cell_by_cell_in_any_order(rows, data):
    """The order counts only among spans that overlap, where the earliest of the commonest wins."""
    ballot = [value_from(cells, IDS) for cells in rows]
    label, disputed = voting.vote(ballot)
    assert voting.vote(data.draw(st.permutations(ballot))) == (label, disputed)
    winners, given_cells = {}, [cells_of(value, IDS) for value in ballot]
    answered = [question for question in IDS if any(question in cells for cells in rows)]
    for question in answered:
        answers = [cells[question] for cells in given_cells if question in cells]
        leaders = {tuple(each) for each in answers if answers.count(each) == max(map(answers.count, answers))}
        if len(leaders) == 1:
            winners[question] = leaders.pop()
    assert voting.settled(ballot) == value_from(winners, IDS)
    assert label == (value_from(winners, IDS) if len(winners) == len(answered) else None)
