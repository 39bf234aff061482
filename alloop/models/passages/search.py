"""Learns which passage of each labelled text shows its class, given only the texts' labels.

This is multiple-instance learning in the manner of MI-SVM (Andrews et al., 2002), with ridge regression. A
text's witness for one of its classes is the passage that scores highest for it. Rounds alternate between
choosing the witnesses, and fitting them against the highest-scoring passages of the texts that lack the
class.

A head can fit any passage that it is trained on, so it would keep whichever witness it was given first. Each
text's passages are therefore scored only by a head that was fitted on other texts. The texts are divided into
folds for that purpose.

N counts texts, P passages, C classes, V n-grams and R training rows. A label is 1, 0, or NaN if unknown.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.ridge import sparse_gram
from alloop.models.passages.bags import Bags, Places, Scores
from alloop.models.passages.head import PassageHead
from alloop.models.passages.start import Start
from alloop.models.products import sparse_product
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import column_picker

FOLDS = 4
ROUNDS = 2
DENSE_SHARE = 0.6  # the vectors' share of the kernel; the n-grams have the rest
WITNESS_PENALTY, NEGATIVE_PENALTY = 0.5, 1.0
NEGATIVES = 150  # so many random passages start as negatives, and so many hard ones join in each round


class Search:
    """The labelled texts' passages, with their features scaled for training.

    The texts are given fold after fold, and `edges` has each fold's first text and then the number of texts.
    """

    def __init__(self, bags: Bags, labels_NC: Scores, edges: Sequence[int]) -> None:
        self._labels, self._edges = labels_NC, edges
        self._centre = bags.vectors.mean(0)
        vectors = bags.vectors - self._centre
        has_both = vectors.shape[1] > 0 and bags.ngrams.shape[1] > 0
        shares = (DENSE_SHARE, 1 - DENSE_SHARE) if has_both else (1.0, 1.0)
        self._stretch = (shares[0] * len(vectors) / max(1e-6, float(vectors.square().sum()))) ** 0.5

        # N-grams are weighted by their inverse frequency among passages. One that is in a single passage
        # teaches nothing about any other.
        counts = np.bincount(bags.ngrams.indices, minlength=bags.ngrams.shape[1])
        self._buckets = np.flatnonzero(counts > 1)
        ngrams = column_picker(self._buckets)(bags.ngrams)
        idf = (1 + np.log(len(vectors) / counts[self._buckets])).astype(np.float32)
        ngrams.data *= idf[ngrams.indices]
        scale = np.float32((shares[1] * len(vectors) / max(1e-6, float(ngrams.data @ ngrams.data))) ** 0.5)
        ngrams.data *= scale
        self._idf, self.bags = scale * idf, Bags(vectors.mul_(self._stretch), ngrams, bags.sizes)
        self._parts = [self.bags.texts(edges[fold], edges[fold + 1]) for fold in range(FOLDS)]
        self._folds = np.arange(FOLDS).repeat(np.diff(edges))

    @cached_property
    def _start(self) -> Start:
        return Start(self.bags, self._labels, self._folds)

    def held_out(self, fold: int) -> Scores:
        """Score a fold's passages with a head whose whole search has seen no label of that fold."""
        others = [each for each in range(FOLDS) if each != fold]
        scores = self._start.scores(self._folds != fold)
        rows, _ = self._rounds(others, scores, np.zeros_like(scores), np.arange(scores.shape[1]))
        return _scores(self._parts[fold], rows.solve(others))

    def finish(self, scores_PC: Scores, columns: Places) -> tuple[PassageHead, Scores]:
        """Fit the head for some classes, starting from held-out scores for all passages.

        The second result is (N, columns): each text's score by a head that was fitted on the other folds.
        """
        folds, scores = list(range(FOLDS)), scores_PC[:, columns]
        rows, scores = self._rounds(folds, scores, scores, columns)
        shared = rows.with_shared_ngrams(self.bags.owners)
        fitted = shared.solve(folds)
        kept = np.flatnonzero(fitted.sparse.any(1).numpy())
        head = LinearHead(
            self._stretch * fitted.dense,
            fitted.sparse[kept] * torch.from_numpy(self._idf[kept, None]),
            fitted.bias,
        )
        found = PassageHead(
            torch.from_numpy(columns), self._centre, torch.from_numpy(self._buckets[kept]), head
        )
        return found, self.bags.highest(self._cross_fitted(shared, folds, scores))

    def _rounds(
        self, folds: list[int], scores_PC: Scores, guesses_PC: Scores, columns: Places
    ) -> tuple["_Rows", Scores]:
        """Improve the witnesses of these folds' texts. Return the rows to train on, and their scores."""
        used = np.isin(self._folds, folds)
        labels_NC = np.where(used[:, None], self._labels[:, columns], np.nan)
        passages = np.flatnonzero(used[self.bags.owners])
        negatives = np.random.default_rng(0).permutation(passages)[:NEGATIVES]
        for round_ in range(ROUNDS + 1):
            best_NC = self.bags.best(scores_PC)
            negatives = np.union1d(negatives, _hardest(scores_PC, best_NC, labels_NC))
            rows = self._rows(best_NC, negatives, labels_NC, guesses_PC)
            if round_ < ROUNDS:
                scores_PC = guesses_PC = self._cross_fitted(rows, folds, scores_PC)
        return rows, scores_PC

    def _rows(self, best_NC: Places, negatives: Places, labels_NC: Scores, guesses_PC: Scores) -> "_Rows":
        texts, classes = np.nonzero(labels_NC == 1)
        witnesses = best_NC[texts, classes]
        rows = np.union1d(witnesses, negatives)
        owners = self.bags.owners[rows]
        # Any passage may show a class that its text has or might have, so there its own score is its target.
        targets_RC = np.where(labels_NC[owners] == 0, 0, guesses_PC[rows].clip(0, 1))
        targets_RC[rows.searchsorted(witnesses), classes] = 1
        penalties_R = np.where(np.isin(rows, witnesses), WITNESS_PENALTY, NEGATIVE_PENALTY)
        features = Features(self.bags.vectors[rows], self.bags.ngrams[rows])
        return _Rows(rows, self._folds[owners], features, targets_RC, penalties_R)

    def _cross_fitted(self, rows: "_Rows", folds: list[int], scores_PC: Scores) -> Scores:
        """Replace each of these folds' scores with those of a head that is fitted on the others."""
        scores_PC = scores_PC.copy()
        for fold in folds:
            start, end = self.bags.edges[[self._edges[fold], self._edges[fold + 1]]]
            scores_PC[start:end] = _scores(self._parts[fold], rows.solve([f for f in folds if f != fold]))
        return scores_PC


class _Rows:
    """The witnesses and the negatives of one round, which are few enough for an exact solution."""

    def __init__(
        self,
        rows: Places,
        folds_R: Places,
        features: Features,
        targets_RC: Scores,
        penalties_R: NDArray[np.float64],
    ) -> None:
        self._rows, self._folds, self._features = rows, folds_R, features
        self._targets, self._penalties = targets_RC, penalties_R

    @cached_property
    def _kernel(self) -> torch.Tensor:
        dense, sparse = self._features.dense, self._features.sparse
        kernel = torch.diag(torch.from_numpy(self._penalties).float()).addmm_(dense, dense.T)
        return kernel.add_(sparse_gram(sparse, kernel.device)) if sparse.nnz else kernel

    def solve(self, folds: list[int]) -> LinearHead:
        used = np.flatnonzero(np.isin(self._folds, folds))
        targets, dual = torch.from_numpy(self._targets), torch.zeros(self._targets.shape)
        factor = torch.linalg.cholesky(self._kernel[used][:, used])
        dual[used] = torch.cholesky_solve(targets[used], factor)
        sparse = torch.from_numpy(self._features.sparse.T @ dual.numpy())
        return LinearHead(self._features.dense.T @ dual, sparse, torch.zeros(dual.shape[1]))

    def with_shared_ngrams(self, owners_P: Places) -> "_Rows":
        """Keep only the n-grams that several texts' rows have, so that the head lists no text's words."""
        sparse = self._features.sparse.copy()
        owners = owners_P[self._rows].repeat(np.diff(sparse.indptr))
        columns = np.unique(owners * sparse.shape[1] + sparse.indices) % max(1, sparse.shape[1])
        sparse.data *= np.bincount(columns, minlength=sparse.shape[1])[sparse.indices] >= SEVERAL
        sparse.eliminate_zeros()
        features = replace(self._features, sparse=sparse)
        return _Rows(self._rows, self._folds, features, self._targets, self._penalties)


def _scores(bags: Bags, head: LinearHead) -> Scores:
    return (bags.vectors @ head.dense + sparse_product(bags.ngrams, head.sparse)).numpy()


def _hardest(scores_PC: Scores, best_NC: Places, labels_NC: Scores) -> Places:
    """Return the passages that score highest for a class which their text lacks, with one from each text."""
    wrong_NC = np.where(labels_NC == 0, np.take_along_axis(scores_PC, best_NC, 0), -np.inf)
    texts = np.argsort(-wrong_NC, axis=0, kind="stable")[: -(-NEGATIVES // wrong_NC.shape[1])]
    is_wrong = np.isfinite(np.take_along_axis(wrong_NC, texts, 0))
    return np.asarray(np.take_along_axis(best_NC, texts, 0)[is_wrong])
