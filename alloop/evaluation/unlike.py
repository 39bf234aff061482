"""Finds the groups of items that are unlike anything labelled, from their vectors. See docs/new-items.md.

N counts the items in question, R the reference items, L the labelled items, M the items of one group and D
the dimensions. All vectors have a length of 1.
"""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import xlogy

from alloop.evaluation.groups import similar_groups

Points = NDArray[np.float32]

FEWEST = 5  # the fewest items that make a group
FEWEST_REFERENCES = 20
SHUFFLES = 199  # So one comparison raises a false alarm at most once in 200 times.
# A kind of item is new only if its share of the reference is at most this fraction of its share of the items.
RARER = 0.2
# Some usual items are set apart along with a new kind, and can form a small group of their own. So a group is
# shown only if it has this share of all that was set apart, or else this many items.
STRAYS, MOST_STRAYS = 0.15, 25
MOST_LABELED = 5  # A group with more labelled items at its heart is never new, however large it is.
MOST_ALIKE = 0.4  # Two groups are shown as one if the cosine between their means is higher.
# The kernel is ((cosine + OFFSET) / (1 + OFFSET)) ** DEGREE. Unlike a linear one, it can see a small cluster.
OFFSET, DEGREE, RIDGE = 0.2, 3, 5.0


def new_kinds(
    points_ND: Points, labeled_LD: Points, references: Iterable[Points], seed: int
) -> list[NDArray[np.intp]]:
    """Return the rows of each group that one of the `references` lacks, and that the labelled items lack too.

    A reference must be a sample that no model picked. A model passes over the kinds that it finds easy, so
    those would look new beside its picks.
    """
    found = np.zeros(len(points_ND), bool)
    for reference_RD in references:
        if len(points_ND) >= FEWEST and len(reference_RD) >= FEWEST_REFERENCES:
            found[_set_apart(points_ND, reference_RD, seed)] = True
    if len(rows := np.flatnonzero(found)) < FEWEST:
        return []
    groups = [rows[each] for each in similar_groups(points_ND[rows], fewest=FEWEST, most_alike=MOST_ALIKE)]
    fewest = min(STRAYS * len(rows), MOST_STRAYS)
    return [
        each
        for each in groups
        if len(each) >= fewest and _lacks_labels(points_ND[each], points_ND, labeled_LD)
    ]


def _set_apart(points_ND: Points, reference_RD: Points, seed: int) -> NDArray[np.intp]:
    """Return the rows that a classifier can tell from the reference, if it does so better than by chance.

    Kernel ridge regression learns which side each point is from, and ranks the points by their leave-one-out
    predictions. A new kind fills the top of that ranking with items, and with hardly any of the reference.
    A permutation test compares that with the same procedure on shuffled sides.
    """
    size, points = len(points_ND), torch.from_numpy(np.vstack([points_ND, reference_RD]))
    sides = np.tile(np.arange(len(points)) < size, (SHUFFLES + 1, 1))  # The first row stays the true one.
    np.random.default_rng(seed).permuted(sides[1:], axis=1, out=sides[1:])
    share = size / len(points)

    kernel = (points @ points.T).add_(OFFSET).div_(1 + OFFSET).pow_(DEGREE)
    kernel.diagonal().add_(RIDGE)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    targets = torch.from_numpy(sides).float() - share
    ranking = np.argsort((targets @ inverse / inverse.diagonal() - targets).numpy(), axis=1, kind="stable")

    # Each cut of each ranking is scored by the log likelihood ratio of its items against a fair mix.
    above = np.arange(1, len(points) + 1)
    own = np.take_along_axis(sides, ranking, axis=1).cumsum(axis=1)
    others = above - own
    surprise = xlogy(own, own / (above * share)) + xlogy(others, others / (above * (1 - share)))
    surprise[(others / len(reference_RD) > RARER * own / size) | (own < FEWEST)] = 0
    if surprise[0].max() <= surprise[1:].max():
        return np.zeros(0, np.intp)
    top: NDArray[np.intp] = ranking[0, : surprise[0].argmax() + 1]
    return top[top < size]


def _lacks_labels(members_MD: Points, points_ND: Points, labeled_LD: Points) -> bool:
    """Say whether hardly any labelled item is as close to the group's mean as its typical member is."""
    total_D = members_MD.sum(0)
    # A member is compared with the mean of the other members, since it would be closer to one that it is in.
    rest_MD = total_D - members_MD
    typical = np.median((members_MD * rest_MD).sum(1) / np.linalg.norm(rest_MD, axis=1).clip(1e-9))
    is_near_N, is_near_L = (
        each @ total_D >= typical * np.linalg.norm(total_D) for each in (points_ND, labeled_LD)
    )
    return bool(is_near_L.sum() <= min(MOST_LABELED, RARER * is_near_N.mean() * len(labeled_LD)))
