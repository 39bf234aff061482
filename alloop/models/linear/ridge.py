"""Trains the linear head on frozen features, by ridge regression onto one-hot classes.

Ridge regression has a closed form and exact leave-one-out predictions. So every fit chooses its own penalty,
its balance between dense and sparse features, and its softmax temperature, without holding any label back.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from alloop.models.linear.calibration import calibrate, sharpened
from alloop.models.linear.conjugate_gradients import conjugate_gradients, nystrom_preconditioner
from alloop.models.linear.head import Features, LinearHead
from alloop.models.products import dense_product, sparse_product
from alloop.models.text.ngrams import Rows

EXACT_ROWS = 3000  # with more rows, tuning uses this many, and the final solve is iterative
DENSE_SHARES = (0.6, 0.3, 0.85)
PENALTIES = (0.05, 0.5)
BIAS_VARIANCE = 0.1
USUAL_SCALE = 7.0  # the typical factor from outputs between 0 and 1 to logits

# In self-training, a guessed label is trusted far less than a real one.
GUESS_PENALTY = 1.0

BLOCK, GRAM_BLOCK = 256, 512
PRECONDITIONED = 500  # this many columns of the kernel capture its large eigenvalues


@dataclass(frozen=True)
class Balance:
    dense: float  # the dense features' share of the kernel; the sparse ones have the rest
    penalty: float


class Ridge:
    """Kernel ridge regression that tunes itself.

    The labelled rows come first, in random order, and any unlabeled rows follow. The dense features are
    similarities to landmarks, which are the first rows or all of them.
    """

    def __init__(self, features: Features, targets: Tensor, classes: int, hints: int) -> None:
        """The first `hints` rows are the classes' names. They are trained on, but not used to score a fit."""
        self._features, self._targets, self._hints = features, targets, hints
        self._wanted = one_hot(targets, classes).float()
        self._transposed = Rows(features.sparse.T)
        dense, sparse = features.dense, features.sparse
        rows, landmarks = dense.shape
        exact = rows if len(targets) <= EXACT_ROWS else EXACT_ROWS
        self._dense_gram = dense[:exact, :exact] if landmarks else None
        self._sparse_gram = sparse_gram(sparse[:exact], dense.device) if sparse.shape[1] else None
        # In Nyström's method, the rows that are not landmarks are projected onto the landmarks.
        self._to_landmarks = _inverse(dense[:landmarks], 1e-3) if 0 < landmarks < rows else None
        self._balance, self._dual, self._scale, self._left_out = self._tune(min(len(targets), EXACT_ROWS))

    def supervised(self) -> LinearHead:
        """Return the head that is fitted to the labels alone. Its logits are calibrated."""
        prior = self._wanted.mean(0)
        if len(self._targets) > EXACT_ROWS:
            return self._iterative(prior)
        unlabeled = self._dual.new_zeros(len(self._features.dense) - len(self._dual), len(prior))
        return self._head(torch.cat([self._dual, unlabeled]), prior, self._scale)

    def left_out(self) -> Tensor:
        """Return each labelled row's leave-one-out logits."""
        return self._scale * self._left_out

    def refit(self, logits: Tensor, withheld: Rows) -> tuple[LinearHead, Tensor]:
        """Fit the head again, with guesses from these `logits` as the labels of the unlabeled rows.

        The second result is the influence of each guess that was used, which is how much that row's logits
        would fall if the row were left out. The `withheld` entries are removed from the labelled rows. No two
        labelled rows share such an entry.
        """
        labeled = len(self._targets)
        used = labeled + len(logits) - len(logits) // 10  # the other rows set the temperature
        wanted = torch.cat([self._wanted, sharpened(logits[: used - labeled])])
        prior = wanted.mean(0)
        kernel = self._kernel(self._balance.dense, used)
        lost = torch.from_numpy((withheld[:labeled] @ self._transposed).toarray()[:, :used]).to(kernel)
        kernel[:labeled].sub_(lost, alpha=1 - self._balance.dense)
        kernel[labeled:, :labeled].sub_(lost[:, labeled:].T, alpha=1 - self._balance.dense)
        kernel.diagonal()[:labeled] += self._balance.penalty
        kernel.diagonal()[labeled:] += GUESS_PENALTY
        dual = wanted.new_zeros(labeled + len(logits), len(prior))
        factor = _factor(kernel)
        dual[:used] = _solve(factor, wanted - prior)
        # The inverse kernel's last diagonal entries depend only on the factor's last block.
        diagonal = _inverse_diagonal(factor[labeled:, labeled:])
        influence = dual[labeled:used] * (1 / diagonal - GUESS_PENALTY)[:, None]
        # The head is calibrated again, so that its own guesses do not make it more confident than the labels
        # justify.
        head = self._head(dual, prior)
        head.sparse.sub_(sparse_product(Rows(withheld.T), dual), alpha=1 - self._balance.dense)
        outputs = head.logits(self._features.rows(np.arange(used, len(dual))))
        scale = calibrate(outputs, logits[used - labeled :].softmax(1), USUAL_SCALE)[1]
        return head.times(scale), scale * influence

    def _head(self, dual: Tensor, prior: Tensor, scale: float = 1.0) -> LinearHead:
        dense = self._features.dense
        weights = (
            dual[: dense.shape[1]] if self._to_landmarks is None else self._to_landmarks @ (dense.T @ dual)
        )
        return LinearHead(
            scale * self._balance.dense * weights,
            sparse_product(self._transposed, scale * (1 - self._balance.dense) * dual),
            scale * (BIAS_VARIANCE * dual.sum(0) + prior),
        )

    def _kernel(self, dense_share: float, rows: int) -> Tensor:
        kernel = self._wanted.new_full((rows, rows), BIAS_VARIANCE)
        for gram, share in [(self._dense_gram, dense_share), (self._sparse_gram, 1 - dense_share)]:
            if gram is not None:
                kernel.add_(gram[:rows, :rows], alpha=share)
        return kernel

    def _tune(self, rows: int) -> tuple[Balance, Tensor, float, Tensor]:
        """Return the balance with the best leave-one-out log loss, and its duals, scale and outputs."""
        wanted, prior = self._wanted[:rows], self._wanted.mean(0)
        trials: dict[Balance, tuple[float, Tensor, float, Tensor]] = {}

        def attempt(balance: Balance) -> float:
            if balance not in trials:
                kernel = self._kernel(balance.dense, rows)
                kernel.diagonal().add_(balance.penalty)
                factor = _factor(kernel)
                dual = _solve(factor, wanted - prior)
                left_out = wanted - dual / _inverse_diagonal(factor)[:, None]
                judged = slice(self._hints, rows)
                loss, scale = calibrate(left_out[judged], self._targets[judged], USUAL_SCALE)
                trials[balance] = (loss, dual, scale, left_out)
            return trials[balance][0]

        shares = [0.0] if self._dense_gram is None else [1.0] if self._sparse_gram is None else DENSE_SHARES
        share = min(shares, key=lambda share: attempt(Balance(share, PENALTIES[0])))
        best = min((Balance(share, penalty) for penalty in PENALTIES), key=attempt)
        return best, *trials[best][1:]

    def _iterative(self, prior: Tensor) -> LinearHead:
        """Fit the head by conjugate gradients, for more labels than can be solved exactly."""
        dense, sparse, share = self._features.dense, self._features.sparse, self._balance.dense
        first = min(PRECONDITIONED, EXACT_ROWS)
        columns = sparse_gram(sparse, dense.device, first).mul_(1 - share).add_(BIAS_VARIANCE)
        if dense.shape[1]:
            columns.add_(dense[:, :first], alpha=share)
        precondition = nystrom_preconditioner(columns, self._balance.penalty)

        def solve(rows: int, start: Tensor) -> Tensor:
            used = (torch.arange(len(start), device=start.device) < rows).float()[:, None]

            def apply(dual: Tensor) -> Tensor:
                return used * (
                    self._head(dual, 0 * prior).logits(self._features) + self._balance.penalty * dual
                )

            wanted = used * (self._wanted - prior)
            return conjugate_gradients(apply, lambda left: used * precondition(left), wanted, start)

        # More rows give more confident outputs, so the temperature is set again, on rows that a first solve
        # leaves out.
        rows = len(self._targets)
        most = rows - min(1000, rows // 10)
        dual = solve(most, torch.zeros_like(self._wanted))
        outputs = self._head(dual, prior).logits(self._features)[most:]
        _, scale = calibrate(outputs, self._targets[most:], USUAL_SCALE)
        return self._head(solve(rows, dual), prior, scale)


def _factor(kernel: Tensor) -> Tensor:
    """Return the Cholesky factor. The kernel's transpose equals it, and has the layout that LAPACK wants."""
    factor: Tensor = torch.linalg.cholesky(kernel.T)
    return factor


def _solve(factor: Tensor, wanted: Tensor) -> Tensor:
    """Do what `torch.cholesky_solve` does, without its copy of the factor."""
    half = torch.linalg.solve_triangular(factor, wanted, upper=False)
    solved: Tensor = torch.linalg.solve_triangular(factor.T, half, upper=True)
    return solved.contiguous()


def _inverse(kernel: Tensor, ridge: float) -> Tensor:
    return torch.cholesky_inverse(
        torch.linalg.cholesky(kernel + ridge * torch.eye(len(kernel), device=kernel.device))
    )


def _inverse_diagonal(factor: Tensor) -> Tensor:
    """Return the diagonal of a matrix's inverse, from its Cholesky factor.

    The factor's inverse is triangular too, so each later block of columns needs less of the factor.
    """
    parts = []
    for start in range(0, len(factor), BLOCK):
        rest = factor[start:, start:]
        columns = torch.eye(len(rest), min(BLOCK, len(rest)), device=factor.device)
        parts.append(torch.linalg.solve_triangular(rest, columns, upper=False).square().sum(0))
    return torch.cat(parts)


def sparse_gram(rows: Rows, device: torch.device, first: int | None = None) -> Tensor:
    """Return the inner product of every row with every row, or with only the `first` so many rows."""
    # Common n-grams cause most of the work, and a dense product handles them many times faster.
    common = np.bincount(rows.indices, minlength=rows.shape[1]) > rows.shape[0] / 30
    frequent = torch.from_numpy(rows[:, common].toarray()).to(device)
    rare = rows[:, ~common]
    columns = len(frequent[:first])
    gram = frequent.new_empty(len(frequent), columns)
    for start in range(0, columns, GRAM_BLOCK):  # compute the lower triangle, and mirror it
        block = slice(start, min(start + GRAM_BLOCK, columns))
        part = torch.from_numpy((rare[start:] @ rare[block].T).toarray()).to(device)
        part += dense_product(frequent[start:], frequent[block])
        gram[start:, block], gram[block, start:] = part, part[: columns - start].T
    return gram
