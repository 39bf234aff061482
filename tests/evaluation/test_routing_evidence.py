"""Which items a promise rests on, and the check of a user's word, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from alloop.evaluation.routing.evidence import Evidence
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.store.holdout import Holdout

KINDS = {
    "T": ("labeled", "test", 1),
    "s": ("skipped", "test", 1),
    "o": ("out", "test", 1),
    "O": ("out", "test", 2),
    "G": ("labeled", "given", 0),
    "R": ("labeled", "route", 3),
    ".": ("unlabeled", "given", 0),
}


def lane(letters, groups=None):
    items = pd.DataFrame([KINDS[letter] for letter in letters], columns=["state", "picked_by", "round"])
    keys = "k" + items.index.astype(str)
    value = pd.Series("c", items.index).where(items["state"] == "labeled")
    return items.assign(
        key=keys,
        group=keys if groups is None else groups,
        order=items.index,
        lane="test",
        segment=1,
        value=value,
        drawn=items["picked_by"] == "test",
    )


def evidence_of(items):
    return Evidence.of_lane(items, Holdout(items).plain_sample, seed=0)


@pytest.mark.parametrize(
    ("letters", "drawn", "against"),
    [
        ("G.GG.G", 0, 0),  # labels picked by hand
        ("GGGG", 4, 0),  # which are no pick, once the whole lane has them
        ("TGT.GG", 3, 0),
        ("TsTo.G", 4, 2),
        ("T.TR.R", 3, 1),  # a later addition, and hard items ahead of their turn
        ("TTOO..", 2, 0),  # a batch that nobody has begun
        ("TOTO..", 3, 1),
    ],
)
def test_the_draw_is_the_start_of_the_lane_whatever_became_of_it(letters, drawn, against):
    evidence = evidence_of(lane(letters))
    assert list(evidence.sample.index) == list(range(drawn)) and len(evidence.unanswered) == against
    calibration = evidence.calibration(np.zeros(drawn), np.ones(drawn - against, bool))
    assert calibration.tally(0) == (drawn, against)


def test_large_groups_are_no_likelier_to_count_than_small_ones():
    groups = [f"one {n}" for n in range(1000)] + [f"ten {n // 10}" for n in range(10_000)]
    items = lane("T" * 2200 + "." * 8800, np.random.default_rng(0).permutation(groups))
    sample = evidence_of(items).sample
    assert sample["group"].str.startswith("one").mean() == pytest.approx(0.5, abs=0.06)


def texts(generator, size, strange=0.0, classes=(0.5, 0.5), doubt=0.0):
    words = generator.integers(0, 60, (size, 6)) + 60 * (generator.random((size, 1)) < strange)
    return pd.DataFrame(
        {
            "words": [" ".join(f"w{word}" for word in row) for row in words],
            "predicted": generator.choice(["a", "b"], size, p=classes),
            "score": generator.random(size) + doubt,
        }
    )


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"strange": 0.2}, ["their words"]),
        ({"classes": (0.75, 0.25)}, ["the predicted classes"]),
        ({"doubt": 0.15}, ["how sure the model is"]),
        ({"doubt": -0.15}, []),
    ],
)
def test_each_kind_of_difference_is_named(change, found):
    generator = np.random.default_rng(0)
    assert differences(texts(generator, 300), texts(generator, 600, **change), 0, classes=True) == found


def test_like_sets_rarely_differ():
    generator = np.random.default_rng(1)
    pairs = [(texts(generator, 40), texts(generator, size)) for size in (1, 5, 80) * 20]
    assert sum(bool(differences(*pair, 0, classes=True)) for pair in pairs) <= 2


def test_a_group_is_compared_once():
    items = lane("." * 30, [f"g{n // 3}" for n in range(30)])
    assert sorted(to_compare(items, seed=0)["group"]) == [f"g{n}" for n in range(10)]
