"""One item with very many entities or annotators. At these sizes, quadratic work would not end."""

import json
from itertools import permutations

import pandas as pd
import pytest

from alloop.evaluation.team.figures import team
from alloop.settings import Settings
from alloop.store.log import Entry, Event, entries_table, excluding
from alloop.store.names import Source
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


def votes(values):
    entries = [
        Entry(key, key, 0, Event.LABEL, Source.IMPORT, f"{key}/{n}", value, annotator=f"person {n}")
        for key, ballot in values.items()
        for n, value in enumerate(ballot)
    ]
    return excluding(entries_table(entries).to_pandas(), ())


@pytest.mark.parametrize("answers", [3, 2000])
def test_one_items_annotators_are_not_compared_in_pairs(answers):
    compared = []

    def likeness(first, second):
        compared.append(1)
        return float(first == second)

    annotators, agreement = team(
        votes({"x": [str(n % answers) for n in range(2000)]}), likeness, {}, classes=True
    )
    assert len(annotators) == 2000 and len(compared) <= 50 * answers
    assert agreement.share == pytest.approx((2000 / answers - 1) / 1999, abs=1e-6)


def test_agreement_is_the_mean_over_all_pairs():
    ballots = {"x": ["1 2", "1", "1", "3"], "y": ["2", "2 3"], "z": ["1"]}
    pairs = pd.DataFrame(
        (f"person {n}", SetLabels.likeness(first, second))
        for ballot in ballots.values()
        for (n, first), (_, second) in permutations(enumerate(ballot), 2)
    )
    annotators, agreement = team(votes(ballots), SetLabels.likeness, {}, classes=False)
    assert agreement.share == pytest.approx(pairs[1].mean())
    assert {each.name: each.agreement for each in annotators} == pytest.approx(
        pairs.groupby(0)[1].mean().to_dict()
    )


def test_a_vote_on_many_different_spans():
    ballot = [f"0:5:1 {n}:{n + 1}:1" for n in range(10, MANY)]
    assert SetLabels.vote(ballot) == ("0:5:1", True)
