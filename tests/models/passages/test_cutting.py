"""Cutting a text into passages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop.models.passages.cutting import LONGEST, is_long, passage_spans


def passages(text):
    return [text[start:end] for start, end in passage_spans(text)]


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (" ", ["Dr. Lee paid 3.50 for it.", 'she asked "is it late?"', "No. It came on time"]),
        ("\r\n", ["Doctor: any pain today", "Patient: only at night"]),
        ("<br /><br />", ["It was fine.", "Then it broke."]),
        ("", ["我的银行卡还没有寄到。", "他说「请帮我查一下！」", "为什么我的转账被拒绝了"]),
    ],
)
def test_sentences_and_lines_are_passages(between, expected):
    assert passages(between.join(expected)) == expected


@pytest.mark.parametrize("space", [" ", ""])
def test_any_few_words_of_an_unpunctuated_text_are_within_one_passage(space):
    words = [f"w{n}" if space else chr(0x4E00 + n) * 2 for n in range(200)]
    found = passages(space.join(words))
    assert all(any(space.join(words[at : at + 7]) in each for each in found) for at in range(194))
    assert sum(map(len, found)) < 1.8 * len(space.join(words))


@given(
    st.lists(st.sampled_from(["word", "é", "中", " ", " ", ". ", "。", "\n", "?", "x" * 90]), max_size=200)
)
def test_the_passages_are_short_and_hold_all_of_the_text(parts):
    text = "".join(parts)
    spans = passage_spans(text)
    assert spans == sorted(spans) and spans
    assert all(len(text[start:end].split()) <= LONGEST for start, end in spans)
    covered = {at for start, end in spans for at in range(start, end)}
    assert all(at in covered for at, character in enumerate(text) if not character.isspace())


def test_a_tweet_is_not_long_in_any_script():
    assert not any(map(is_long, ["word " * 56, "中" * 140, "x" * 280]))
    assert all(map(is_long, ["word " * 100, "中" * 200]))
