"""Makes the first guess at which passage of each labelled text shows its class.

Among hundreds of passages, the deciding one hardly moves a text's mean, so a search that starts from the
means gets lost. Two measures look for what the texts of a class share, and the other texts lack. One counts
n-grams. The other compares vectors, as diverse density does (Maron and Lozano-Pérez, 1997). Every text of the
class has a deciding passage, so it is enough to try the passages of a few of them.

N counts texts, P passages, C classes, V n-grams, K candidate passages and M compared texts.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from alloop.models.passages.bags import Bags, Places, Scores
from alloop.models.products import dense_product, sparse_product
from alloop.models.text.ngrams import Rows

TRIED_TEXTS, COMPARED_WITH, COMPARED_WITHOUT = 4, 16, 48  # for each class
MOST_CANDIDATES = 600  # from each tried text
SEEDS = 3
LEAST_SPREAD = 0.03  # of cosines, so that a passage which is alike in all texts does not win by a tiny lead
CHANCE = 2.5  # among thousands of n-grams, many are so many standard errors apart by chance

Mask = NDArray[np.bool_]


class _Likeness(NamedTuple):
    """How like some candidate passages each of some texts' most similar passage is."""

    candidates_K: Places
    texts_M: Places
    cosines_KM: Scores


class Start:
    def __init__(self, bags: Bags, labels_NC: Scores, folds_N: Places) -> None:
        self._bags, self._labels = bags, labels_NC
        self._present_VN = Rows(bags.passage_counts.sign().T)
        self._common = np.flatnonzero(np.diff(self._present_VN.indptr) > 1)
        self._present_VN = self._present_VN[self._common]
        self._directions = normalize(bags.vectors)
        # Taking the folds in turn leaves each search the same share of the tried and the compared texts.
        self._likeness = [self._compare(labels, folds_N) for labels in labels_NC.T if bags.vectors.shape[1]]

    def scores(self, used_N: Mask) -> Scores:
        """Return (P, C), from the labels of the `used` texts alone."""
        labels_NC = np.where(used_N[:, None], self._labels, np.nan)
        scores_PC = _standardised(self._by_ngrams(labels_NC))
        if self._likeness:
            seeds_CD = torch.stack([*map(self._seed, self._likeness, labels_NC.T)])
            scores_PC += _standardised((self._directions @ seeds_CD.T).numpy())
        return scores_PC

    def _by_ngrams(self, labels_NC: Scores) -> Scores:
        """Weigh each n-gram by how much more often the texts with a class have it than the others."""
        sides = [(labels_NC == side).astype(np.float32) for side in (1, 0)]
        (with_VC, without_VC), (has_C, lacks_C) = (
            (self._present_VN @ s for s in sides),
            (s.sum(0) for s in sides),
        )
        # One text is left out, since a text's own n-grams must not recommend its passages.
        with_VC, has_C, lacks_C = (with_VC - 1).clip(0), (has_C - 1).clip(1), lacks_C.clip(1)
        # The arcsine of a share's square root has the same variance whatever the share is.
        lead_VC = np.arcsin(np.sqrt(with_VC / has_C)) - np.arcsin(np.sqrt((without_VC + 0.5) / (lacks_C + 1)))
        errors_VC = 2 * lead_VC / np.sqrt(1 / has_C + 1 / lacks_C)
        weights_VC = np.zeros((self._bags.ngrams.shape[1], len(has_C)), np.float32)
        weights_VC[self._common] = (errors_VC - CHANCE).clip(0)
        return sparse_product(self._bags.ngrams, torch.from_numpy(weights_VC)).numpy()

    def _compare(self, labels_N: Scores, folds_N: Places) -> _Likeness:
        edges = self._bags.edges
        having, lacking = (_in_turn(np.flatnonzero(labels_N == side), folds_N) for side in (1, 0))
        tried = map(self._candidates, having[:TRIED_TEXTS])
        candidates = np.concatenate([np.zeros(0, np.int64), *tried])
        texts, directions = (
            np.append(having[:COMPARED_WITH], lacking[:COMPARED_WITHOUT]),
            self._directions[candidates],
        )
        cosines_KM = np.zeros((len(candidates), len(texts)), np.float32)
        for column, text in enumerate(texts):
            cosines_KM[:, column] = dense_product(
                self._directions[edges[text] : edges[text + 1]], directions
            ).amax(0)
        return _Likeness(candidates, texts, cosines_KM)

    def _candidates(self, text: int) -> Places:
        """Return a text's passages. Of a very long text, only those farthest from the mean are tried."""
        start, end = self._bags.edges[text : text + 2]
        distances = self._bags.vectors[start:end].norm(dim=1).numpy()
        return np.asarray(start + np.argsort(-distances, kind="stable")[:MOST_CANDIDATES])

    def _seed(self, likeness: _Likeness, labels_N: Scores) -> torch.Tensor:
        """Return the direction of the candidates that best tell the texts with a class from the others."""
        candidates, texts, cosines_KM = likeness
        owners_K = self._bags.owners[candidates]
        having_KM = (labels_N[texts] == 1) & (owners_K[:, None] != texts)
        lacking_KM = np.broadcast_to(labels_N[texts] == 0, cosines_KM.shape)
        usable = (labels_N[owners_K] == 1) & having_KM.any(1) & lacking_KM.any(1)
        if not usable.any():
            return torch.zeros(self._directions.shape[1])
        cosines_KM, having_KM, lacking_KM = cosines_KM[usable], having_KM[usable], lacking_KM[usable]
        lead_K = cosines_KM.mean(1, where=having_KM) - cosines_KM.mean(1, where=lacking_KM)
        merit_K = lead_K / (cosines_KM.std(1, where=lacking_KM) + LEAST_SPREAD)
        best = np.argsort(-merit_K, kind="stable")[:SEEDS]
        weights = torch.from_numpy(merit_K[best].clip(0) ** 2).float()
        return weights @ self._directions[candidates[usable][best]]


def _in_turn(texts: Places, folds_N: Places) -> Places:
    """Reorder texts that come fold after fold, so that the folds take turns."""
    folds = folds_N[texts]
    return texts[np.argsort(np.arange(len(texts)) - folds.searchsorted(folds), kind="stable")]


def _standardised(scores_PC: Scores) -> Scores:
    return np.asarray(scores_PC / (scores_PC.std(0) + 1e-9))
