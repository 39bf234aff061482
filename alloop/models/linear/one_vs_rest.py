"""Trains linear heads for one class against the rest, when the labelled items are mostly likely positives.

The method is ridge regression, with some unlabeled items taken as negatives. It is fitted twice on one
kernel. The fit that predicts gives both sides equal weight. The fit that ranks gives the positives far more,
so that an item which resembles any one positive comes early, even if many negatives resemble it too.
If the labels show that the class is common, the fit that predicts leaves the unlabeled items out.
docs/results-rare.md says how the constants were chosen.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.ridge import sparse_gram
from alloop.models.products import sparse_product
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import BUCKETS, Rows

WORDS, CHARACTERS, MEANING = 0.5, 0.2, 0.25  # the kernel's weights for words, character n-grams and vectors
TOPICS, TOPIC_WEIGHT = 100, 1.0  # the pool's topics let a word count for the words that it occurs with
PENALTY = 1.25
BIAS_VARIANCE = 1.0
LOWEST_THRESHOLD = 0.1
USUAL_SLOPE = 12.0
UNLABELED_WEIGHT = 30  # the most labels that one unlabeled row counts as in the calibration
COMMON_SHARE = 0.15  # a class with this share of the pool is too common to take unlabeled items as negatives
FEWEST_POSITIVES, FEWEST_NEGATIVES = 5, 2  # fewer labels than these say too little about that share


@dataclass(frozen=True)
class Penalties:
    """The ridge penalty for each kind of row in the fit that ranks. A lower penalty is a higher weight."""

    positive: float = 0.1
    negative: float = 50.0
    unlabeled: float = 200.0


RANKING = Penalties()


@dataclass(frozen=True)
class LogOdds:
    dual: Tensor  # with the intercept, these weights turn a row of the kernel into calibrated log odds
    intercept: float
    influence: Tensor  # how much taking each unlabeled row as a negative changes its own log odds


@dataclass(frozen=True)
class OneVsRest:
    predicting: LogOdds
    ranking: LogOdds
    threshold: float  # predicting the class from this probability on gives the best F1


@dataclass(frozen=True)
class Topics:
    """Latent semantic analysis of the pool's words.

    Its basis becomes part of the head's weights. `text.topics` gives no basis, and its faster SVD is less
    exact.
    """

    buckets: NDArray[np.int64]  # in ascending order
    basis: Tensor  # (buckets, topics)

    @classmethod
    def of(cls, rows: Rows) -> "Topics":
        """Fit the topics to some items' TF-IDF weights."""
        from scipy.sparse.linalg import svds

        buckets = np.flatnonzero(np.bincount(rows.indices, minlength=BUCKETS)[:BUCKETS] >= SEVERAL)
        if not (size := min(TOPICS, rows.shape[0] // 10, max(len(buckets) - 1, 0))):
            return cls(buckets, torch.zeros(len(buckets), 1))
        # The SVD is exact. A randomised one gets a tenth of the topics wrong, differently for each order
        # of the rows, and that can double the reading that a review's last few records take.
        _, strengths, basis = svds(rows[:, buckets], size, rng=0)
        basis = basis[strengths > 1e-3 * strengths.max()]  # Where no text varies, a direction is arbitrary.
        return cls(buckets, torch.tensor(basis.T.copy(), dtype=torch.float32))


class Kernel:
    """The kernel matrix among training rows that are all landmarks.

    `buckets` has the hash bucket of each sparse column, and includes those of the topics.
    """

    def __init__(self, features: Features, buckets: NDArray[np.int64], topics: Topics) -> None:
        self._features, device = features, features.dense.device
        # Each kind of n-gram has half of a row's squared length.
        shares = np.where(buckets < BUCKETS, 2 * WORDS, 2 * CHARACTERS).astype(np.float32)
        self._shares, self._basis = torch.from_numpy(shares).to(device), topics.basis.to(device)
        self._in_topics = np.searchsorted(buckets, topics.buckets)
        self._topical = sparse_product(features.sparse[:, self._in_topics], self._basis)
        self.matrix = sparse_gram(Rows(features.sparse.multiply(shares**0.5)), device) + BIAS_VARIANCE
        self.matrix.addmm_(self._topical, self._topical.T, alpha=2 * TOPIC_WEIGHT)
        self.matrix += MEANING * features.dense if features.dense.shape[1] else 0

    def head(self, fitted: LogOdds) -> LinearHead:
        """Turn the dual weights into a head with one column, which is the log odds."""
        dual, dense, rows = fitted.dual[:, None], self._features.dense, self._features.sparse
        sparse = sparse_product(Rows(rows.T), dual) * self._shares[:, None]
        sparse[self._in_topics] += 2 * TOPIC_WEIGHT * self._basis @ (self._topical.T @ dual)
        return LinearHead(
            MEANING * dual[: dense.shape[1]], sparse, BIAS_VARIANCE * dual.sum(0) + fitted.intercept
        )


def fit_one_vs_rest(kernel: Tensor, positive: Tensor, penalties: Penalties = RANKING) -> OneVsRest:
    """Fit the dual weights. `positive` has the labels of the first rows, and the other rows are unlabeled."""
    labeled = len(positive)
    wanted = torch.cat([positive, positive.new_zeros(len(kernel) - labeled)])
    is_labeled = torch.arange(len(kernel), device=kernel.device) < labeled

    # An unlabeled item is left out if a fit without it predicts that it is positive, since it may well be.
    outputs = _solve(kernel, wanted, _balanced(wanted))[1]
    presumed = is_labeled | (outputs < 0)

    # Each unlabeled row represents many items of the pool. It counts for less when more of the unlabeled rows
    # look positive.
    count = max(1, UNLABELED_WEIGHT / (1 + int((~presumed).sum())) ** 2)

    def calibrated(used: Tensor, each_penalty: Tensor) -> tuple[LogOdds, Tensor]:
        among_used = kernel[used][:, used]
        dual, influence = kernel.new_zeros(len(kernel)), kernel.new_zeros(len(kernel))
        dual[used], left_out = _solve(among_used, wanted[used], each_penalty)
        influence[used] = among_used @ dual[used] - left_out
        counts = np.where(is_labeled[used].cpu().numpy(), 1.0, count)
        slope, intercept = _platt(left_out.cpu().double(), wanted[used].cpu(), counts)
        return LogOdds(slope * dual, intercept, slope * influence[labeled:]), left_out

    of_others = torch.where(is_labeled, penalties.negative, penalties.unlabeled)
    ranking, _ = calibrated(presumed, torch.where(wanted, penalties.positive, of_others)[presumed])
    used = is_labeled if _is_common(outputs.cpu().double(), positive.cpu()) else presumed
    predicting, left_out = calibrated(used, _balanced(wanted[used]))
    # For calibrated probabilities, the best threshold is half of the best F1 (Lipton et al., 2014).
    return OneVsRest(predicting, ranking, max(LOWEST_THRESHOLD, _best_f1(left_out, wanted[used]) / 2))


def _is_common(outputs: Tensor, positive: Tensor) -> bool:
    """Return whether the labels imply that many of the unlabeled rows, which come after them, are positive.

    The share of positives among the labels cannot tell, since likely positives are picked first. So the
    leave-one-out `outputs` are calibrated on the labels alone, and give each unlabeled row a probability.
    """
    labeled, found = len(positive), int(positive.sum())
    if found < FEWEST_POSITIVES or labeled - found < FEWEST_NEGATIVES or labeled == len(outputs):
        return False
    slope, intercept = _platt(outputs[:labeled], positive, np.ones(labeled))
    return float((slope * outputs[labeled:] + intercept).sigmoid().mean()) >= COMMON_SHARE


def _balanced(positive: Tensor) -> Tensor:
    """Return each row's penalty, such that the positives together weigh as much as the other rows."""
    return 2 * PENALTY * torch.where(positive, positive.sum(), (~positive).sum()) / len(positive)


def _solve(kernel: Tensor, positive: Tensor, penalties: Tensor) -> tuple[Tensor, Tensor]:
    """Return the dual weights, and each row's leave-one-out output. The targets are 0.5 and -0.5."""
    factor = torch.linalg.cholesky(kernel + torch.diag(penalties))
    inverse, wanted = torch.cholesky_inverse(factor), positive.float() - 0.5
    dual = inverse @ wanted
    return dual, wanted - dual / inverse.diagonal()


def _platt(outputs: Tensor, positive: Tensor, counts: NDArray[np.float64]) -> tuple[float, float]:
    """Return the slope and intercept from outputs to log odds (Platt scaling).

    The slope is positive and has a prior, so that a few labels can neither flatten nor reverse it.
    """
    from scipy.optimize import minimize

    wanted = positive.numpy()

    def loss(point: NDArray[np.float64]) -> float:
        odds = USUAL_SLOPE * np.exp(point[0]) * outputs.numpy() + point[1]
        return float(counts @ (np.logaddexp(0, odds) - wanted * odds) + 2 * point[0] ** 2)

    stretch, intercept = minimize(loss, np.zeros(2)).x
    return float(USUAL_SLOPE * np.exp(stretch)), float(intercept)


def _best_f1(outputs: Tensor, positive: Tensor) -> float:
    hits = positive[outputs.argsort(descending=True)].cumsum(0)
    return float((2 * hits / (hits[-1] + torch.arange(1, len(hits) + 1, device=hits.device))).max())
