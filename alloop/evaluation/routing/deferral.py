"""Scores the model on the items that it keeps, if its most uncertain ones go to people (Zhang et al.)."""

import numpy as np
from numpy.typing import NDArray

from alloop.frames import Scored
from alloop.hashing import uniform
from alloop.results import Deferral, DeferralRow, RiskPoint
from alloop.tasks.metric import Metric, Scores

SHARES = (0.0, 0.1, 0.2, 0.3, 0.4)
COVERAGES = np.arange(1, 21) / 20


def surest_first(items: Scored) -> NDArray[np.intp]:
    """Order the rows by `score`. A hash of the key breaks ties, since files are often sorted by class."""
    return np.lexsort((uniform(0, "tie", items["key"]), items["score"].to_numpy()))


def deferral(metric: Metric, test: Scored, weights: Scores) -> Deferral:
    """Make the deferral table and the risk-coverage curve.

    `test` has each item's true `value`, the model's answer as `predicted`, and its `score`.
    """
    order = surest_first(test)
    test, weights = test.iloc[order], weights[order]
    predicted, truth = test["predicted"].tolist(), test["value"].tolist()
    covered = np.cumsum(weights) / weights.sum()

    def kept_at(coverage: float) -> int:
        return max(1, int(np.searchsorted(covered, coverage + 1e-9)))

    rows = []
    for share in SHARES:
        kept = kept_at(1 - share)
        overall = metric.scores(predicted[:kept] + truth[kept:], test, weights)
        own = metric.for_deferral(metric.scores(predicted[:kept], test[:kept], weights[:kept]))
        rows.append(DeferralRow(share, own, overall))
    risks = np.cumsum(weights * ~metric.right_where_asked(predicted, test)) / np.cumsum(weights)
    return Deferral(rows, [RiskPoint(float(c), float(risks[kept_at(c) - 1])) for c in COVERAGES])
