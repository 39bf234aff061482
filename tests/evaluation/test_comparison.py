"""The summary that compares strategies, against a count by hand."""

import pandas as pd
import pytest

from alloop.evaluation.comparison import compare
from alloop.report.figures import simulated_verdicts
from alloop.results import Simulated


def test_the_summary_by_hand():
    scores = {
        ("good", 0): [0.60, 0.80, 0.90],
        ("good", 1): [0.62, 0.82, 0.92],
        ("bad", 0): [0.30, 0.50, 0.60],
        ("bad", 1): [0.32, 0.52, 0.62],
        ("random", 0): [0.50, 0.60, 0.70],
        ("random", 1): [0.52, 0.62, 0.72],
    }
    rows = [(*run, n, 100 * n, score) for run, curve in scores.items() for n, score in enumerate(curve, 1)]
    good, bad, _ = results = compare(
        pd.DataFrame(rows, columns=["strategy", "seed", "round", "labels", "score"])
    )
    assert [strategy.labels_to_match_random for strategy in results] == [150, None, 300]
    assert good.area.value == pytest.approx(0.785)
    assert good.curve[0].score.high == pytest.approx(0.61 + 12.706 * 0.01, abs=1e-4)
    assert (bad.curve[0].gain.low, bad.curve[0].gain.high) == pytest.approx((-0.2, -0.2))  # paired by seed
    won, lost = simulated_verdicts(Simulated("accuracy", [0, 1], results, "", ""))
    assert "beat random by 20.0 points" in won
    assert "lost to random by 10.0 points" in lost
