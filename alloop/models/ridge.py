"""Trains the linear head on frozen features, by ridge regression onto the classes.

Ridge has a closed form and exact leave-one-out predictions. So every fit chooses its own penalty, balance
between dense and sparse features, and softmax temperature, without holding any label back.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from alloop.models.head import Features, LinearHead, sparse_product
from alloop.models.ngrams import Rows
from alloop.progress import progress

EXACT_ROWS = 2048  # more rows are tuned on this many, and solved iteratively
BIAS_VARIANCE = 0.1
TOLERANCE = 0.01
MAX_STEPS = 300


@dataclass(frozen=True)
class Balance:
    dense: float  # the dense features' share of the kernel; the sparse ones have the rest
    penalty: float


def fit_ridge(features: Features, metric: Tensor | None, targets: Tensor, classes: int) -> LinearHead:
    """Fit a head whose logits are calibrated. Rows must come in random order.

    The dense features are similarities to landmarks. `metric` holds the landmarks' similarities to each
    other, and is None when the landmarks are the rows themselves.
    """
    one_hot = torch.nn.functional.one_hot(targets, classes).float()
    prior = one_hot.mean(0)
    centred = one_hot - prior
    dense = features.dense
    inverse_metric = None if metric is None else _inverse(metric, 1e-3)

    def dense_weights(rows: Tensor, dual: Tensor) -> Tensor:
        return dual if inverse_metric is None else inverse_metric @ (rows.T @ dual)

    tuned = min(len(targets), EXACT_ROWS)
    dense_gram = dense if metric is None else dense[:tuned] @ dense_weights(dense[:tuned], _eye(tuned, dense))
    grams = (
        dense_gram if dense.shape[1] else None,
        _sparse_gram(features.sparse[:tuned], dense.device) if features.sparse.shape[1] else None,
    )
    balance, dual, sharpness = _tune(grams, centred[:tuned], prior, targets[:tuned])
    transposed = Rows(features.sparse.T)

    def head(dual: Tensor) -> LinearHead:
        return LinearHead(
            balance.dense * dense_weights(dense, dual) if dense.shape[1] else dual[:0],
            (1 - balance.dense) * sparse_product(transposed, dual),
            BIAS_VARIANCE * dual.sum(0),
        )

    def solve(used: Tensor, start: Tensor) -> Tensor:
        return _conjugate_gradients(
            lambda dual: used * (head(dual).logits(features) + balance.penalty * dual), used * centred, start
        )

    if tuned < len(targets):
        # More rows give surer outputs, so the temperature is set again, on rows left out of a first solve.
        held_out = min(1000, len(targets) // 10)
        used = (torch.arange(len(targets), device=dense.device) >= held_out).float()[:, None]
        with progress("Training"):
            dual = solve(used, torch.zeros_like(centred))
            sharpness = _calibrate(head(dual).logits(features)[:held_out] + prior, targets[:held_out])[1]
            dual = solve(torch.ones_like(used), dual)
    fitted = head(dual)
    return LinearHead(sharpness * fitted.dense, sharpness * fitted.sparse, sharpness * (fitted.bias + prior))


def _tune(
    grams: tuple[Tensor | None, Tensor | None], centred: Tensor, prior: Tensor, targets: Tensor
) -> tuple[Balance, Tensor, float]:
    """The balance with the best leave-one-out log loss, its dual weights and its logit scale."""
    dense, sparse = grams
    shares = [0.0] if dense is None else [1.0] if sparse is None else [0.6, 0.3, 0.85]
    trials: dict[Balance, tuple[float, Tensor, float]] = {}

    def attempt(balance: Balance) -> float:
        if balance not in trials:
            kernel = centred.new_full((len(targets), len(targets)), BIAS_VARIANCE)
            for gram, share in [(dense, balance.dense), (sparse, 1 - balance.dense)]:
                if gram is not None:
                    kernel.add_(gram, alpha=share)
            inverse = _inverse(kernel, balance.penalty)
            dual = inverse @ centred
            loss, sharpness = _calibrate(centred - dual / inverse.diagonal()[:, None] + prior, targets)
            trials[balance] = (loss, dual, sharpness)
        return trials[balance][0]

    share = min(shares, key=lambda share: attempt(Balance(share, 0.1)))
    best = min((Balance(share, penalty) for penalty in (0.1, 0.5)), key=attempt)
    return best, *trials[best][1:]


def _calibrate(outputs: Tensor, targets: Tensor) -> tuple[float, float]:
    """The best log loss of `softmax(scale × outputs)`, and that scale."""
    # A weak prior keeps a handful of labels from setting the scale to nothing or to infinity.
    scales = torch.logspace(0, 1.5, 31).tolist()
    losses = [
        float(torch.nn.functional.cross_entropy(scale * outputs, targets, reduction="sum"))
        + 2 * np.log(scale / 7) ** 2
        for scale in scales
    ]
    return min(zip(losses, scales, strict=True))


def _eye(size: int, like: Tensor) -> Tensor:
    return torch.eye(size, device=like.device)


def _inverse(kernel: Tensor, ridge: float) -> Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(kernel + ridge * _eye(len(kernel), kernel)))


def _sparse_gram(rows: Rows, device: torch.device) -> Tensor:
    # Common n-grams make most of the work, and a dense product does it many times faster.
    common = np.bincount(rows.indices, minlength=rows.shape[1]) > rows.shape[0] / 30
    frequent = torch.from_numpy(rows[:, common].toarray()).to(device)
    rare = rows[:, ~common]
    return torch.from_numpy((rare @ rare.T).toarray()).to(device).addmm_(frequent, frequent.T)


def _conjugate_gradients(apply: Callable[[Tensor], Tensor], wanted: Tensor, start: Tensor) -> Tensor:
    """Solve `apply(x) = wanted`, for all columns at once."""
    solution = start
    residual = direction = wanted - apply(start)
    size = residual.square().sum(0)
    for _ in range(MAX_STEPS):
        if size.sum() <= TOLERANCE**2 * wanted.square().sum():
            break
        image = apply(direction)
        step = size / (direction * image).sum(0).clamp(min=1e-20)
        solution, residual = solution + step * direction, residual - step * image
        size, previous = residual.square().sum(0), size
        direction = residual + size / previous.clamp(min=1e-20) * direction
    return solution
