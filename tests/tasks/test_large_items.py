"""One item with very many entities or votes. At these sizes, quadratic work would not end."""

import json

import pytest

from alloop.settings import Settings
from alloop.tasks.ner.task import Entities
from alloop.tasks.qa.spans import overlapping, to_value
from alloop.tasks.sets import SetLabels

MANY = 50_000


@pytest.mark.parametrize("step", [1, 2])
def test_one_texts_repeated_entities_are_shown_and_read_back(step):
    item, labels = {"text": "to Paris\r\n" * MANY}, Entities(Settings(task="ner"), {"1": "PLACE"}).labels
    value = " ".join(f"{start}:{start + 5}:1" for start in range(3, 10 * MANY, 10 * step))
    assert labels.parse(labels.display(value, item), item) == value


def test_one_texts_miscounted_entities_are_moved():
    """As a program writes them that counts a line's end as one character."""
    item, labels = {"text": "to Paris now\r\n" * MANY}, Entities(Settings(task="ner"), {"1": "PLACE"}).labels
    lines = range(5, MANY, 14)
    marks = [{"start": 13 * n + 3, "end": 13 * n + 8, "label": "PLACE", "text": "Paris"} for n in lines]
    value = labels.parse(json.dumps(marks), item)
    assert value == " ".join(f"{14 * n + 3}:{14 * n + 8}:1" for n in lines)


def test_two_answers_that_are_each_in_many_places():
    first, second = (to_value((n, n + 2) for n in range(start, 10 * MANY, 10)) for start in (0, 5))
    assert not overlapping(first, second) and overlapping(
        first, second + f";{10 * MANY - 10}:{10 * MANY - 7}"
    )


def test_a_vote_on_many_different_spans():
    ballot = [f"0:5:1 {n}:{n + 1}:1" for n in range(10, MANY)]
    assert SetLabels.vote(ballot) == ("0:5:1", True)
