"""Scores each question of a table on the test texts, and finds the questions that clearly do badly.

In shapes, N counts texts and Q questions. See docs/status.md.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.intervals import NO_VARIANCE, Resampler
from alloop.frames import Scored, confidence_column
from alloop.hashing import derive_seed
from alloop.results import SURE_CELL, Calibration, Estimate, QuestionConcern, QuestionScore
from alloop.tasks.base import Task
from alloop.tasks.metric import CellScores, Counts, Scores
from alloop.tasks.set_values import unknown_of

# The room is what the baseline leaves to be gained. A question is no better than its baseline if the model
# gains under the first share of that room, and the interval of the gain rules out the second share.
LITTLE_GAIN, USEFUL_GAIN = 0.1, 0.5
FAR_BEHIND = 0.1  # in F1, against the other questions together
TOO_SURE = 0.05  # the confidence minus the share of cells that are right

Chosen = NDArray[np.bool_]


def question_scores(task: Task, test: Scored, weights: Scores) -> dict[str, QuestionScore]:
    """Score each question by its id. `test` has the model's answers as `predicted`, and its confidences."""
    predicted, questions = test["predicted"].tolist(), task.questions
    if (cells := task.metric.by_cell(predicted, test)) is None:
        return {}
    # A model leaves a question open that was added after its training.
    given_NQ = np.array(
        [[each not in unknown for each in questions] for unknown in map(unknown_of, predicted)]
    )
    judged = _Judged(cells, cells.asked_NQ & given_NQ, test["group"], weights, task.settings.seed)
    confidences_NQ = test.reindex(columns=[*map(confidence_column, questions)]).to_numpy(np.float64)
    return {
        question: judged.score(column, task.classes.names[question], confidences_NQ[:, column])
        for column, question in enumerate(questions)
    }


@dataclass
class _Judged:
    """The test cells, which are weighted and resampled by their texts, as for the main score."""

    cells: CellScores
    scored_NQ: Chosen  # whether both people and the model have filled the cell
    groups: "pd.Series[str]"
    weights: Scores
    seed: int
    _latest: dict[bytes, Resampler] = field(default_factory=dict)

    def score(self, column: int, name: str, confidence_N: Scores) -> QuestionScore:
        asked_N, answerable_N = self.cells.asked_NQ[:, column], self.cells.answerable_NQ[:, column]
        counts = name, int(asked_N.sum()), int(answerable_N.sum())
        scored_N, f1_N = self.scored_NQ[:, column], self.cells.f1_NQ[:, column]
        if not (f1 := self._mean(f1_N, scored_N)):
            return QuestionScore(*counts)
        baseline_N, resampler = (~answerable_N[scored_N]).astype(np.float64), self._resampler(scored_N)
        gain, _, most = resampler.gap_interval(f1_N[scored_N], baseline_N, NO_VARIANCE)
        baseline, right_N = resampler.mean(baseline_N), self.cells.right_NQ[:, column]
        rated_N, room = scored_N & ~np.isnan(confidence_N), 1 - baseline
        every = self._calibration(confidence_N, right_N, rated_N)
        sure = self._calibration(confidence_N, right_N, rated_N & (confidence_N >= SURE_CELL))
        answerable_f1 = self._mean(f1_N, scored_N & answerable_N)
        concerns = {
            QuestionConcern.BASELINE: gain < LITTLE_GAIN * room and most < USEFUL_GAIN * room,
            QuestionConcern.BEHIND: self._is_behind(f1, column, self.scored_NQ)
            or self._is_behind(answerable_f1, column, self.scored_NQ & self.cells.answerable_NQ),
            QuestionConcern.TOO_SURE: _is_too_sure(every),
            QuestionConcern.SURE_CELLS_WRONG: _is_too_sure(sure),
        }
        found = [concern for concern, applies in concerns.items() if applies]
        return QuestionScore(*counts, f1, answerable_f1, baseline, every, sure, found)

    def _resampler(self, chosen_N: Chosen) -> Resampler:
        """Resample only these texts, so that a perfect score on a few cells gets a wide interval."""
        if (name := chosen_N.tobytes()) not in self._latest:
            seed = derive_seed(self.seed, "resample")
            self._latest = {name: Resampler(self.groups[chosen_N], self.weights[chosen_N], seed)}
        return self._latest[name]

    def _mean(self, scores_N: Scores, chosen_N: Chosen) -> Estimate | None:
        if not chosen_N.any():
            return None
        return Estimate(*self._resampler(chosen_N).score_interval(scores_N[chosen_N]))

    def _calibration(self, confidence_N: Scores, right_N: Chosen, chosen_N: Chosen) -> Calibration | None:
        if not (right := self._mean(right_N.astype(np.float64), chosen_N)):
            return None
        confidence = float(np.average(confidence_N[chosen_N], weights=self.weights[chosen_N]))
        return Calibration(int(chosen_N.sum()), confidence, right)

    def _is_behind(self, own: Estimate | None, column: int, counted_NQ: Chosen) -> bool:
        """Say whether the other questions' F1 on their `counted` cells is far above this one's.

        The two intervals must not overlap.
        """
        others_NQ = counted_NQ & (np.arange(counted_NQ.shape[1]) != column)
        if not (own and own.high is not None and (chosen_N := others_NQ.any(1)).any()):
            return False
        counts = Counts.of((self.cells.f1_NQ * others_NQ).sum(1)[chosen_N], others_NQ.sum(1)[chosen_N])
        if counts.value(weights := self.weights[chosen_N]) < own.value + FAR_BEHIND:
            return False
        return own.high < self._resampler(chosen_N).score_interval(counts.contributions(weights))[1]


def _is_too_sure(found: Calibration | None) -> bool:
    return found is not None and found.confidence > max(found.right.high or 0, found.right.value + TOO_SURE)
