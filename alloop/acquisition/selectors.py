"""Ways to choose k of N points, as pure functions. D counts dimensions and K clusters."""

import warnings
from collections import Counter
from functools import reduce

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from alloop.models.device import seeded
from alloop.models.products import dense_product
from alloop.progress import progress

ITERATIONS = 10
BLOCK = 1024
NEAR_COPY = 0.95  # cosine


def spread(points_ND: Tensor, k: int, seed: int) -> list[int]:
    """k distinct rows, in order, that cover the points: the one nearest each k-means centre."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if k >= len(points_ND):
        return list(range(len(points_ND)))
    # scikit-learn's threads may have been loaded only now, after `--threads` limited the others.
    with (
        progress("Spreading the picks"),
        threadpool_limits(torch.get_num_threads()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # about copies, which leave clusters empty
        # BADGE's seeding, since scikit-learn's own makes the whole about four times as slow.
        first_KD = points_ND[_plus_plus([points_ND], k, seed)].numpy()
        means = KMeans(k, init=first_KD, n_init=1, max_iter=ITERATIONS).fit(points_ND.numpy())
    distance_N = (points_ND - torch.from_numpy(means.cluster_centers_[means.labels_])).square().sum(1)
    # Rounding lets the earlier row win where two are equally near, as both of a pair always are.
    chosen: dict[int, int] = {}
    clusters = means.labels_.tolist()
    for row in distance_N.round(decimals=4).argsort(stable=True).tolist():
        chosen.setdefault(clusters[row], row)
    rows = set(chosen.values())
    spares = [row for row in range(len(points_ND)) if row not in rows]  # for clusters left empty
    return sorted([*rows, *spares[: k - len(rows)]])


def badge(gradients_NC: Tensor, features_ND: Tensor, k: int, seed: int) -> list[int]:
    """k-means++ over each item's outer product of the two, which is never formed."""
    return _plus_plus([gradients_NC, features_ND], k, seed)


def without_near_copies(points_ND: Tensor, at_least: int, at_most: int) -> Tensor:
    """The first rows that repeat no earlier one. If they are too few, each one's copies fill in by turns."""
    directions_ND = torch.nn.functional.normalize(points_ND)
    turns: list[int] = []
    copies = Counter[int]()
    for start in range(0, len(points_ND), BLOCK):
        if turns.count(0) >= at_most:
            break
        end = start + BLOCK
        alike = dense_product(directions_ND[start:end], directions_ND[:end]).tril_(start - 1) >= NEAR_COPY
        for is_copy, original in zip(*(each.tolist() for each in alike.max(1)), strict=True):
            copies[original] += is_copy
            turns.append(copies[original] if is_copy else 0)
    return torch.tensor(turns).argsort(stable=True)[: min(at_most, max(at_least, turns.count(0)))]


def _plus_plus(factors: list[Tensor], k: int, seed: int) -> list[int]:
    """k-means++ seeding from the first row: each next one is drawn by its squared distance from the rest.

    A point is the outer product of its rows in the factors, so inner products multiply.
    """
    norms_N = reduce(torch.mul, (factor.square().sum(1) for factor in factors))
    distance_N = torch.full_like(norms_N, torch.inf)
    generator, rows = seeded(seed), [0]
    while len(rows) < k:
        latest = rows[-1]
        inner_N = reduce(torch.mul, (factor @ factor[latest] for factor in factors))
        distance_N = torch.minimum(distance_N, (norms_N + norms_N[latest] - 2 * inner_N).clamp(min=1e-12))
        distance_N[latest] = 0
        rows.append(int(torch.multinomial(distance_N, 1, generator=generator)))
    return rows
