"""Part credit for a classifier's near ties, which takes much of the luck out of comparing two models.

Two models mostly differ on items where each only just chose one class over another. A narrow win and a
narrow loss are about as common, so counting both as about a half changes the mean score little.
"""

from dataclasses import dataclass

import numpy as np

from alloop.evaluation.intervals import Scores

MOST_TIES = 0.25  # of a model's predictions
TIES_PER_ERROR = 2  # where errors are rare, further predictions are no toss-ups but nearly all right


@dataclass(frozen=True)
class Outcomes:
    """How a model did on some items. A task without classes has only `scores`."""

    scores: Scores
    leads: Scores | None = None  # the log odds of the prediction against the runner-up
    margins: Scores | None = None  # the log odds of the label against the best other class

    def credit(self, tie_share: float) -> Scores:
        """The scores, but rising evenly from 0 to 1 across the margins of the closest predictions."""
        if self.leads is None or self.margins is None or not tie_share or not len(self.leads):
            return self.scores
        width = np.quantile(self.leads, tie_share)
        return np.clip(0.5 + self.margins / (2 * width), 0, 1) if width > 1e-6 else self.scores


def tie_share(scores: Scores) -> float:
    """The share of predictions that count as near ties, given the scores of the user's model."""
    return min(MOST_TIES, TIES_PER_ERROR * (1 - float(scores.mean())))
