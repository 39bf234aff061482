"""Clusters items' vectors into a few groups, for a person to read through."""

import numpy as np
from numpy.typing import NDArray

MOST_GROUPS = 12


def similar_groups(
    points_ND: NDArray[np.float32], *, fewest: int = 1, most_alike: float | None = None
) -> list[NDArray[np.intp]]:
    """Cluster by Ward's method. The largest group comes first, and each lists its most typical rows first.

    A group is divided only if both parts have at least `fewest` rows, and if the cosine between their means
    is at most `most_alike`.
    """
    from scipy.cluster.hierarchy import ClusterNode, to_tree, ward
    from scipy.spatial.distance import squareform
    from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances

    if (wanted := min(MOST_GROUPS, round((len(points_ND) / 2) ** 0.5))) < 2:
        return [_typical_first(points_ND, np.arange(len(points_ND)))]
    # Ward's method would compute the distances itself, but many times slower than a matrix product does.
    undecided = [to_tree(ward(squareform(euclidean_distances(points_ND), checks=False)))]
    whole: list[ClusterNode] = []
    while undecided and len(undecided) + len(whole) < wanted:
        undecided.sort(key=lambda each: each.dist)
        node = undecided.pop()
        parts = [part for part in (node.left, node.right) if part]
        divides = bool(parts) and min(part.count for part in parts) >= fewest
        if divides and most_alike is not None:
            means_2D = [points_ND[part.pre_order()].mean(0) for part in parts]
            divides = cosine_similarity(means_2D)[0, 1] <= most_alike
        if divides:
            undecided += parts
        else:
            whole.append(node)
    groups = [_typical_first(points_ND, np.sort(node.pre_order())) for node in whole + undecided]
    return sorted(groups, key=len, reverse=True)


def _typical_first(points_ND: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[np.argsort(-points_ND[rows] @ points_ND[rows].mean(0), kind="stable")]
