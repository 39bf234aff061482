"""The `representative` selection, which picks the items whose labels say most about all the uncertain ones.

Labels are modelled as a Gaussian process over the features. Each pick is the item that most reduces the other
items' variance, weighted by the model's uncertainty about each. N counts items, D dimensions and K picks.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.progress import progress

SHARPNESS = 2.0  # the same kernel as the classifier's
NOISE = 0.1
CELL = 2000  # the most items that are compared at once, since memory and time grow with the square


def most_representative(points_ND: Tensor, uncertainties_N: Tensor, k: int) -> list[int]:
    """Return k distinct rows in ascending order. Each uncertainty is between 0 and 1."""
    weights_N = uncertainties_N.float().clamp(min=1e-4)
    with progress("Spreading the picks", k) as advance:

        def choose(rows_N: Tensor, k: int) -> list[int]:
            if k in (0, len(rows_N)):
                return rows_N[:k].tolist()
            if len(rows_N) <= CELL:
                chosen = _greedy(normalize(points_ND[rows_N]), weights_N[rows_N], k)
                advance(k)
                return rows_N[chosen].tolist()
            first, second = (rows_N[half] for half in _halves(points_ND[rows_N]))
            share = round(k * float(weights_N[first].sum() / weights_N[rows_N].sum()))
            share = min(max(share, k - len(second)), len(first))
            return choose(first, share) + choose(second, k - share)

        return sorted(choose(torch.arange(len(points_ND)), min(k, len(points_ND))))


def _halves(points_ND: Tensor) -> tuple[Tensor, ...]:
    """Split the rows at the median of their first principal component."""
    centred_ND = points_ND - points_ND.mean(0)
    direction_D = centred_ND[0]
    for _ in range(8):
        direction_D = normalize((centred_ND @ direction_D) @ centred_ND, dim=0)
    return (centred_ND @ direction_D).argsort(stable=True).chunk(2)


def _greedy(directions_ND: Tensor, weights_N: Tensor, k: int) -> list[int]:
    prior_NN = (directions_ND @ directions_ND.T).sub_(1).mul_(SHARPNESS).exp_()
    # The posterior covariance is the prior minus the outer products of these rows. It is never computed in
    # full.
    factors_KN = prior_NN.new_zeros(k, len(prior_NN))
    variance_N, reach_N = prior_NN.diagonal().clone(), weights_N @ prior_NN.square()
    rows: list[int] = []
    for step in range(k):
        # An item is valued for what it says about the other items, so its own variance is left out.
        gain_N = (reach_N - weights_N * variance_N.square()) / (variance_N + NOISE) * weights_N.sqrt()
        gain_N[rows] = -torch.inf
        rows.append(row := int(gain_N.argmax()))
        earlier_KN = factors_KN[:step]
        factor_N = (prior_NN[row] - earlier_KN[:, row] @ earlier_KN) / (variance_N[row] + NOISE).sqrt()
        weighted_N = weights_N * factor_N
        spread_N = prior_NN @ weighted_N - (earlier_KN @ weighted_N) @ earlier_KN
        reach_N += factor_N * (factor_N * (weighted_N @ factor_N) - 2 * spread_N)
        variance_N -= factor_N.square()
        factors_KN[step] = factor_N
    return rows
