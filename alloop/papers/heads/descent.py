"""Minimises a linear head's cross-entropy by gradient descent under dropout, for the head in `dropout`."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.models.linear.head import Features, LinearHead
from alloop.models.products import sparse_product
from alloop.models.text.ngrams import Rows

BATCH_ROWS = 256
MOMENTUM = 0.9
BIAS_PACE = 0.02  # the bias learns slowly, since every row moves it and few move an n-gram's weight
# The largest change of a logit through shared n-grams, for a batch that is all wrong.
LONGEST_SHARED_STEP = 20.0
MOST_CLASSES = 100  # the rate stops growing at this many classes


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float  # the initial rate for each row; it decays to 0, and there is no weight penalty
    dropout: float
    dense_share: float  # the dense features' share of the rate; the sparse features have the rest


def descend(features: Features, wanted: Tensor, schedule: Schedule, seed: int) -> LinearHead:
    """Train a head from zero. A row of `wanted` has a probability for each class, times the row's weight.

    The optimiser is SGD with momentum. Adam moves a rare n-gram's weight as fast as a common one's, and
    scored far lower.
    """
    rows, classes = wanted.shape
    ngrams = np.flatnonzero(np.bincount(features.sparse.indices))  # the other n-grams' weights would stay 0
    used = Features(features.dense, features.sparse[:, ngrams])
    dense, sparse = (wanted.new_zeros(block.shape[1], classes) for block in (used.dense, used.sparse))
    bias = wanted.new_zeros(classes)
    # The more classes share a row's gradient, the longer the step that is safe.
    rate = schedule.rate * min(classes, MOST_CLASSES) ** 0.75
    # N-grams that most rows share, such as a form's, all move together and would overshoot.
    shared = BATCH_ROWS * np.square(used.sparse.sum(0) / max(rows, 1)).sum().clip(min=1e-6)
    sparse_pace = min(1 - schedule.dense_share, LONGEST_SHARED_STEP / float(rate * shared))
    paces = [(dense, schedule.dense_share), (sparse, sparse_pace), (bias, BIAS_PACE)]
    groups = [{"params": weights, "lr": pace * rate} for weights, pace in paces]
    optimiser = torch.optim.SGD(groups, momentum=MOMENTUM, nesterov=True, fused=True)
    draw = np.random.default_rng(seed)
    batches = [
        batch
        for _ in range(schedule.epochs if rows else 0)
        for batch in np.array_split(draw.permutation(rows), ceil(rows / BATCH_ROWS))
    ]
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    # The features are centred, since their mean would otherwise act as a second bias that learns far too
    # fast.
    centre = used.dense.sum(0) / max(rows, 1)
    for batch in batches:
        kept = dropped_out(used.rows(batch), schedule.dropout, draw)
        kept.dense.sub_(centre)
        dense.grad, sparse.grad, bias.grad = gradients(LinearHead(dense, sparse, bias), kept, wanted[batch])
        optimiser.step()
        decay.step()
    every_ngram = wanted.new_zeros(features.sparse.shape[1], classes)
    every_ngram[ngrams] = sparse
    return LinearHead(dense, every_ngram, bias - centre @ dense)


def gradients(head: LinearHead, features: Features, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the summed cross-entropy.

    They are written out, because autograd's backward pass through the sparse product is several times slower.
    """
    errors = head.logits(features).softmax(1) * wanted.sum(1, keepdim=True) - wanted
    return features.dense.T @ errors, sparse_product(Rows(features.sparse.T), errors), errors.sum(0)


def dropped_out(features: Features, rate: float, draw: np.random.Generator) -> Features:
    """Apply a dropout mask to each row. numpy draws the masks, so that they are the same on any device."""

    def mask(*shape: int) -> NDArray[np.float32]:
        return (draw.random(shape, np.float32) >= rate) * np.float32(1 / (1 - rate))

    dense, sparse = features.dense, features.sparse
    return Features(
        dense * torch.from_numpy(mask(*dense.shape)).to(dense.device),
        Rows((sparse.data * mask(sparse.nnz), sparse.indices, sparse.indptr), shape=sparse.shape),
    )
