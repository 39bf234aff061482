"""Agreement between annotators."""

from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop.evaluation.team.figures import team
from alloop.store.log import Entry, Event, entries_table, excluding
from alloop.store.names import Source
from alloop.tasks.sets import SetLabels
from tests.support.helpers import log_of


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


@given(st.lists(st.lists(st.sampled_from("xyz"), min_size=1, max_size=4), min_size=1, max_size=8))
def test_alpha_matches_the_coincidence_matrix(units):
    log = log_of([(f"i{i}", f"p{p}", value) for i, unit in enumerate(units) for p, value in enumerate(unit)])
    agreement = team(log, str.__eq__, {}, classes=True)[1]
    units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in units for value in unit]
    if len(set(values)) < 2:
        assert agreement is None or agreement.alpha is None
        return
    observed = sum(sum(a != b for a in unit for b in unit) / (len(unit) - 1) for unit in units)
    expected = sum(a != b for a in values for b in values) / (len(values) - 1)
    assert (agreement.items, agreement.alpha) == (len(units), pytest.approx(1 - observed / expected))
