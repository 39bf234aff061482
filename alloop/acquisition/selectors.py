"""Ways to choose k of N points, as pure functions. D counts dimensions, C classes and K clusters."""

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
NEAR_COPY = 0.95  # the cosine from which two items count as near-copies


def spread(points_ND: Tensor, k: int, seed: int) -> list[int]:
    """Return k distinct rows that cover the points, in ascending order: those nearest the k-means centres."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if k >= len(points_ND):
        return list(range(len(points_ND)))
    # scikit-learn's thread pools may have been loaded only now, after `--threads` limited the others.
    with (
        progress("Spreading the picks"),
        threadpool_limits(torch.get_num_threads()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # copies of a point leave clusters empty
        # The first centres come from our own k-means++, since scikit-learn's makes the whole about four times
        # as slow.
        first_KD = points_ND[_plus_plus([points_ND], k, seed)].numpy()
        means = KMeans(k, init=first_KD, n_init=1, max_iter=ITERATIONS).fit(points_ND.numpy())
    distance_N = (points_ND - torch.from_numpy(means.cluster_centers_[means.labels_])).square().sum(1)
    # Distances are rounded so that the earlier row wins a tie, such as that between the two points of a
    # cluster of two.
    chosen: dict[int, int] = {}
    clusters = means.labels_.tolist()
    for row in distance_N.round(decimals=4).argsort(stable=True).tolist():
        chosen.setdefault(clusters[row], row)
    rows = set(chosen.values())
    unchosen = [row for row in range(len(points_ND)) if row not in rows]  # these make up for empty clusters
    return sorted([*rows, *unchosen[: k - len(rows)]])


def badge(gradients_NC: Tensor, features_ND: Tensor, k: int, seed: int) -> list[int]:
    """Choose k rows by k-means++ over the outer products of gradient and features (Ash et al., 2020)."""
    return _plus_plus([gradients_NC, features_ND], k, seed)


def without_near_copies(points_ND: Tensor, at_least: int, at_most: int) -> Tensor:
    """Return the first rows that are no near-copy of an earlier row.

    If those are fewer than `at_least`, near-copies fill the gap, with each original's copies taking turns.
    """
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
    """Run k-means++ seeding from the first row, which draws each row by its squared distance from the rest.

    A point is the outer product of its rows in the factors. That product is never computed, since the inner
    product of two points is the product of their factors' inner products.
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
