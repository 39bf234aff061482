"""Trains the linear head on frozen features as FAB does (Liu et al., 2020): by descent, under its dropout.

Training drops the same units that sampling later drops, which are the whitened similarities and the n-grams.
"""

from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from alloop.models.linear.calibration import calibrate, sharpened
from alloop.models.linear.expansion import Expansion, whitening
from alloop.models.linear.head import Features, LinearHead
from alloop.models.text.ngrams import Rows
from alloop.papers.heads.descent import Schedule, descend
from alloop.tasks.classification.learner.heads import Fit, Head, TrainingRows

# These and the schedules were chosen on validation splits: see docs/results.md.
EPOCHS, RATE = 20, 0.09
DENSE_SHARES = (0.6, 0.85)
USUAL_SCALE = 0.8  # the typical factor by which calibration scales the logits
FOLDS = 5
JUDGED_ROWS = 200  # folds are held out in turn until this many labels have been scored

# Self-training uses more dropout than the head that made the guesses, or the new head would only copy them.
GUESS_EPOCHS, GUESS_RATE, GUESS_DROPOUT = 12, 0.14, 0.6
GUESS_WEIGHT = 0.3
GUESS_FOLDS = 3


class DropoutHead(Head):
    self_trains = True
    guessed_landmarks = 600  # the time for whitening grows with the cube of this number

    @property
    def dropout(self) -> float:
        return self.settings.dropout

    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        solver = DropoutFit(features, rows.targets, len(rows.classes), len(rows.hints), self.dropout, seed)
        head = solver.supervised()
        return Fit(head, head, features, refit=solver.refit)


class DropoutFit:
    """Trains and tunes a head under dropout. The rows and the dense features are laid out as for `Ridge`."""

    def __init__(
        self, features: Features, targets: Tensor, classes: int, hints: int, dropout: float, seed: int
    ) -> None:
        """The first `hints` rows are the classes' names. They are trained on, but not used to score a fit."""
        self._features, self._targets, self._hints, self._seed = features, targets, hints, seed
        self._wanted = one_hot(targets, classes).float()
        labeled = len(targets)
        self._labeled, self._basis = _whitened(
            Features(features.dense[:labeled, :labeled], features.sparse[:labeled])
        )
        landmarks, ngrams = features.dense.shape[1], features.sparse.shape[1]
        shares = DENSE_SHARES if landmarks and ngrams else [1.0] if landmarks else [0.0]
        schedules = [Schedule(EPOCHS, RATE, dropout, share) for share in shares]
        trials = {schedule: self._cross_validated(schedule) for schedule in schedules}
        self._schedule = min(trials, key=trials.__getitem__)
        _, self._scale = trials[self._schedule]

    def supervised(self) -> LinearHead:
        """Return the head that is fitted to the labels alone. Its logits are calibrated."""
        head = descend(self._labeled, self._wanted, self._schedule, self._seed)
        dense = head.dense.new_zeros(self._features.dense.shape[1], len(head.bias))
        dense[: len(self._basis)] = self._basis @ head.dense
        return replace(head, dense=dense).times(self._scale)

    def refit(self, logits: Tensor, withheld: Rows) -> tuple[LinearHead, Tensor]:
        """Return the mean of heads that each train on the labels and on all but one fold of the guesses.

        The guesses come from `logits`. The second result is each unlabeled row's influence, which is its
        logits minus those of the head that never saw it. The `withheld` entries are removed from the labelled
        rows.
        """
        labeled, (features, basis) = len(self._targets), _whitened(self._features)
        features = replace(features, sparse=features.sparse - withheld)
        wanted = torch.cat([self._wanted, GUESS_WEIGHT * sharpened(logits)])
        schedule = replace(self._schedule, epochs=GUESS_EPOCHS, rate=GUESS_RATE, dropout=GUESS_DROPOUT)
        rows, heads, unseen = np.arange(len(wanted)), [], torch.empty_like(logits)
        for fold in range(GUESS_FOLDS):
            held = rows[labeled + fold :: GUESS_FOLDS]
            others = np.setdiff1d(rows, held)
            heads.append(descend(features.rows(others), wanted[others], schedule, self._seed))
            unseen[held - labeled] = heads[-1].logits(features.rows(held))
        mean = LinearHead.mean_of(heads)
        # The head is calibrated again, so that its own guesses do not make it more confident than the labels
        # justify.
        _, scale = calibrate(unseen, logits.softmax(1), USUAL_SCALE)
        influence = mean.logits(features)[labeled:] - unseen
        return replace(mean, dense=basis @ mean.dense).times(scale), scale * influence

    def _cross_validated(self, schedule: Schedule) -> tuple[float, float]:
        """Return the log loss on held-out labels, and the scale of the logits that gives it."""
        rows = np.arange(len(self._targets))
        folds = [rows[self._hints + fold :: FOLDS] for fold in range(FOLDS)]
        folds = folds[: ceil(JUDGED_ROWS / max(len(folds[0]), 1))]
        outputs = []
        for held in folds:
            others = np.setdiff1d(rows, held)
            head = descend(self._labeled.rows(others), self._wanted[others], schedule, self._seed)
            outputs.append(head.logits(self._labeled.rows(held)))
        return calibrate(torch.cat(outputs), self._targets[np.concatenate(folds)], USUAL_SCALE)


def _whitened(features: Features) -> tuple[Features, Tensor]:
    """Return the whitened features, and the basis that they are in. The first rows are the landmarks."""
    basis, _ = whitening(features.dense[: features.dense.shape[1]])
    return replace(features, dense=features.dense @ basis), basis
