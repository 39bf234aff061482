"""Ways to choose k of N points, as pure functions. D counts dimensions and K clusters."""

import torch
from torch import Tensor

from alloop.models.device import seeded
from alloop.progress import progress

ITERATIONS = 10
BLOCK = 2048


def spread(points_ND: Tensor, k: int, seed: int) -> list[int]:
    """k distinct rows, in order, that cover the points: the one nearest each k-means centre."""
    if k >= len(points_ND):
        return list(range(len(points_ND)))
    with progress("Spreading the picks", ITERATIONS + 1) as advance:
        centres_KD = points_ND[plus_plus(points_ND, k, seeded(seed))]
        cluster_N, distance_N = _nearest(points_ND, centres_KD)
        for _ in range(ITERATIONS):
            advance(1)
            sizes_K1 = cluster_N.bincount(minlength=k)[:, None]
            sums_KD = torch.zeros_like(centres_KD).index_add_(0, cluster_N, points_ND)
            centres_KD = torch.where(sizes_K1 > 0, sums_KD / sizes_K1, centres_KD)
            previous_N, (cluster_N, distance_N) = cluster_N, _nearest(points_ND, centres_KD)
            if torch.equal(previous_N, cluster_N):
                break
    # Rounding lets the earlier row win where two are equally near, as both of a pair always are.
    chosen: dict[int, int] = {}
    clusters = cluster_N.tolist()
    for row in distance_N.round(decimals=4).argsort(stable=True).tolist():
        chosen.setdefault(clusters[row], row)
    rows = set(chosen.values())
    spares = [row for row in range(len(points_ND)) if row not in rows]  # for clusters left empty
    return sorted([*rows, *spares[: k - len(rows)]])


def plus_plus(points_ND: Tensor, k: int, generator: torch.Generator) -> list[int]:
    """k-means++ seeding from the first row: each next one is drawn by its squared distance from the rest."""
    norms_N = points_ND.square().sum(1)
    distance_N = torch.full_like(norms_N, torch.inf)
    rows = [0]
    while len(rows) < k:
        latest = rows[-1]
        squared_N = norms_N + norms_N[latest] - 2 * (points_ND @ points_ND[latest])
        distance_N = torch.minimum(distance_N, squared_N.clamp(min=1e-12))
        distance_N[latest] = 0
        rows.append(int(torch.multinomial(distance_N, 1, generator=generator)))
    return rows


def _nearest(points_ND: Tensor, centres_KD: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's nearest centre, and its squared distance."""
    norms_K = centres_KD.square().sum(1)
    blocks = [torch.addmm(norms_K, block, centres_KD.T, alpha=-2).min(1) for block in points_ND.split(BLOCK)]
    distance_N = torch.cat([block.values for block in blocks]) + points_ND.square().sum(1)
    return torch.cat([block.indices for block in blocks]), distance_N
