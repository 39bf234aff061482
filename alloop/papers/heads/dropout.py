"""Trains the linear head on frozen features as FAB does: by gradient descent, with its dropout.

It drops the very units that sampling later drops, the whitened similarities and the n-grams.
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
USUAL_SCALE = 0.8  # of the logits, once calibrated
FOLDS = 5
JUDGED_ROWS = 200  # folds are left out in turn until this many labels have been

# Learning from the pool. Without more noise than its teacher had, a head only copies the guesses.
GUESS_EPOCHS, GUESS_RATE, GUESS_DROPOUT = 12, 0.14, 0.6
GUESS_WEIGHT = 0.3
GUESS_FOLDS = 3


class DropoutHead(Head):
    self_trains = True
    guessed_landmarks = 600  # since whitening takes time by the cube of the landmarks' number

    @property
    def dropout(self) -> float:
        return self.settings.dropout

    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        solver = DropoutFit(features, rows.targets, len(rows.classes), len(rows.hints), self.dropout, seed)
        head = solver.supervised()
        return Fit(head, head, features, refit=solver.refit)


class DropoutFit:
    """Its rows and its dense features are as `Ridge`'s."""

    def __init__(
        self, features: Features, targets: Tensor, classes: int, hints: int, dropout: float, seed: int
    ) -> None:
        """The first `hints` rows are trained on, but are no examples to judge a fit by."""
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
        """The head that the labels alone give. Its logits are calibrated."""
        head = descend(self._labeled, self._wanted, self._schedule, self._seed)
        dense = head.dense.new_zeros(self._features.dense.shape[1], len(head.bias))
        dense[: len(self._basis)] = self._basis @ head.dense
        return replace(head, dense=dense).times(self._scale)

    def refit(self, logits: Tensor, withheld: Rows) -> tuple[LinearHead, Tensor]:
        """The mean of heads that are trained on the labels and on all but a fold of the `logits`' guesses.

        Also returns, for each unlabeled row, what to take from its logits to leave those of the head that
        never saw it. The labelled rows lose their `withheld` entries.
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
        # Its own guesses must not make it surer than the labels allow.
        _, scale = calibrate(unseen, logits.softmax(1), USUAL_SCALE)
        influence = mean.logits(features)[labeled:] - unseen
        return replace(mean, dense=basis @ mean.dense).times(scale), scale * influence

    def _cross_validated(self, schedule: Schedule) -> tuple[float, float]:
        """The log loss on labels that were left out, and the scale of the logits that gives it."""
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
    """The features, and the basis that they are now in. The first rows are the landmarks."""
    basis, _ = whitening(features.dense[: features.dense.shape[1]])
    return replace(features, dense=features.dense @ basis), basis
