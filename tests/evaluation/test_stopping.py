"""The forecast of the next batch's gain, and the advice to stop."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from alloop.evaluation.stopping import likely_gain, outlook
from alloop.report.answers import answers
from alloop.report.content import Details


def curve(low, high):
    scores = {"labels": [100, 200, 300], "value": [0.2, 0.3, 0.4], "low": low, "high": high}
    return pd.DataFrame(scores).assign(arm="active", segment=1, test_items=200)


def test_a_rough_score_gets_no_forecast(trained):
    assert outlook(curve(0.33, 0.47), 100, 0.1).likely_gain > 0.03
    rough = outlook(curve(0.02, 0.79), 100, 0.1)
    assert rough.likely_gain is None and not rough.stop
    assert "between 2% and 79%" in rough.advice and "should add" not in rough.advice
    card = answers(replace(trained.status(), outlook=rough), Details(None, None)).how_far
    assert card.details == [rough.no_forecast]


def test_the_likely_gain_follows_a_power_law():
    labels = np.array([100, 200, 300, 400])
    assert likely_gain(labels, 1 - 4 / labels**0.5, 225) == pytest.approx(0.2 - 0.16)
    assert likely_gain(labels, [0.8, 0.79, 0.78, 0.77], 100) == 0
    assert likely_gain(labels[:2], [0.5, 0.6], 100) is None


@pytest.mark.parametrize(
    ("last", "changed", "stop", "advice"),
    [
        (0.9, 0.01, True, "This is a good place to stop: .* have settled: the last batch changed 1.0%"),
        (0.9, 0.1, False, "Do not stop yet, .* have not settled: the last batch changed 10.0%"),
        (0.9, None, False, "Do not stop yet, .* not known yet whether the predictions have settled"),
        (0.95, 0.01, False, "Go on: the next 100 labels should add about 0.9 points"),
    ],
)
def test_stopping_needs_a_flat_curve_and_settled_predictions(last, changed, stop, advice):
    curve = pd.DataFrame(
        {
            "segment": 1,
            "arm": "active",
            "test_items": 500,
            "labels": [200, 300, 400],
            "value": [0.9, 0.9, last],
            "low": 0.87,
            "high": 0.97,
        }
    )
    assert outlook(curve, 100, changed).stop is stop
    assert re.match(advice, outlook(curve, 100, changed).advice)
    barely_tested = outlook(curve.assign(test_items=30), 100, changed)
    assert not barely_tested.stop and ("under 100 test labels" in barely_tested.advice) == stop
