"""Gives partial credit for near ties, which removes much of the sampling noise from comparing two models.

Two models mostly differ on items where each only just chose one answer over another. A narrow win and a
narrow loss are about equally common, so counting both as about a half keeps most of the gap between models.
"""

from dataclasses import dataclass

import numpy as np

from alloop.frames import Examples
from alloop.models.base import Likeliest
from alloop.tasks.metric import Metric, Scores

MOST_TIES = 0.5  # the largest share of a model's predictions that count as near ties
TIES_PER_ERROR = 4  # If errors are rare, so are real ties: all other predictions are nearly always right.
GAP_KEPT = 0.8  # the share of a real gap between two models that still shows after partial credit


@dataclass(frozen=True)
class Outcomes:
    """A model's results on some items. An item's rival is the likeliest answer with a different score."""

    scores: Scores
    leads: Scores  # the log odds of the prediction against the runner-up
    rival_scores: Scores
    rival_gaps: Scores  # the log odds of the prediction against the rival

    @classmethod
    def of(cls, metric: Metric, items: Examples, likeliest: Likeliest) -> "Outcomes":
        counts = [metric.counts(rank, items) for rank in likeliest.values.T]
        scores = np.column_stack([counts[0].contributions(instead=each) for each in counts])
        # If every answer has the same score, this finds the prediction itself, which changes no score.
        rows, rival = np.arange(len(items)), (scores != scores[:, :1]).argmax(1)
        gaps = -np.log(likeliest.probs.clip(1e-12))
        gaps = (gaps - gaps[:, :1]).clip(0)
        return cls(scores[:, 0], gaps[:, :2].max(1), scores[rows, rival], gaps[rows, rival])

    def credit(self, tie_share: float) -> Scores:
        """Return the scores, with those of the closest predictions moved up to halfway to the rival's."""
        width = np.quantile(self.leads, tie_share) if tie_share and len(self.leads) else 0
        if width < 1e-6:
            return self.scores
        share = np.clip(1 - self.rival_gaps / width, 0, 1) / 2
        return np.asarray(self.scores + share * (self.rival_scores - self.scores))


def tie_share(scores: Scores) -> float:
    """Return the share of predictions that count as near ties, given the scores of the user's model."""
    return min(MOST_TIES, TIES_PER_ERROR * (1 - float(scores.mean())))
