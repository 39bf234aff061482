"""Preconditioned conjugate gradients, for a kernel system that is too large to factorise."""

from collections.abc import Callable

import torch
from torch import Tensor

TOLERANCE = 0.01
MAX_STEPS = 300
UNEXPLAINED = 4.0  # about the largest eigenvalue that the preconditioner's columns leave out

Operator = Callable[[Tensor], Tensor]


def nystrom_preconditioner(columns: Tensor, penalty: float) -> Operator:
    """Approximate the inverse of a kernel plus `penalty`, up to a factor, from its first `columns`."""
    size = columns.shape[1]
    identity = torch.eye(size, device=columns.device)
    root = torch.linalg.cholesky(columns[:size] + 0.01 * identity)
    factor = torch.linalg.solve_triangular(root, columns.T, upper=False)
    inner = torch.linalg.cholesky(factor @ factor.T + (penalty + UNEXPLAINED) * identity)
    return lambda residual: residual - factor.T @ torch.cholesky_solve(factor @ residual, inner)


def conjugate_gradients(apply: Operator, precondition: Operator, wanted: Tensor, start: Tensor) -> Tensor:
    """Solve `apply(x) = wanted`, for all columns at once."""
    solution, residual = start, wanted - apply(start)
    direction, size = torch.zeros_like(start), start.new_ones(start.shape[1])
    for _ in range(MAX_STEPS):
        if residual.square().sum() <= TOLERANCE**2 * wanted.square().sum():
            break
        eased = precondition(residual)
        size, previous = (residual * eased).sum(0), size
        direction = eased + size / previous.clamp(min=1e-20) * direction
        image = apply(direction)
        step = size / (direction * image).sum(0).clamp(min=1e-20)
        solution, residual = solution + step * direction, residual - step * image
    return solution
