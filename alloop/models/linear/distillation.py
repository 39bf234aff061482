"""Distils a fitted head into one that can be exported, because it reveals no training item.

A fitted head reveals its items in two ways. Each landmark is one item's vector, and the n-grams that only one
item has get weights that point the same way. So the distilled head has weights only for shared n-grams, and
each of its landmarks is the mean of a group of items (microaggregation). A linear term over the vector itself
makes up for most of the detail that the landmarks lose.

N counts fitted rows, M landmarks, D a vector's dimensions and C classes. The first `hints` rows are the
classes' names.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from alloop.models.device import seeded
from alloop.models.linear.expansion import SHARPNESS, Expansion
from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.predicting import PredictingHead
from alloop.models.products import dense_product, sparse_product
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import Rows

# These were chosen on validation splits: see docs/privacy.md.
GROUP_SIZE = 8  # items in each landmark
SAME_CLASS = 0.3  # what an equal prediction adds to two items' similarity when they are grouped
PENALTY = 0.15  # the ridge penalty for moving away from the fitted head
FEWEST_ROWS = 2000  # if there are fewer rows to distil on, blends of them make up the number
BLEND_WEIGHT, BLEND_LENGTH, BLEND_NEIGHBOURS = 3.0, 0.8, 10

# A similarity is FLOOR + SLOPE × cosine + a nonlinear remainder. Only that remainder, which is called the
# curve here, needs landmarks.
FLOOR = math.exp(-SHARPNESS)
SLOPE = SHARPNESS * FLOOR


def shared_ngrams(rows: Rows, hints: int) -> NDArray[np.bool_]:
    """Return a mask of the n-grams that occur in several items, or in a class's name."""
    of_names, of_items = np.split(rows.indices, [rows.indptr[hints]])
    shared = np.bincount(of_items, minlength=rows.shape[1]) >= SEVERAL
    shared[of_names] = True
    return shared


def lone_ngrams(rows: Rows, hints: int, labeled: int) -> Rows:
    """Return only the entries for n-grams that occur in exactly one of the first `labeled` rows.

    A label weighs far more than a guess, so these n-grams' weights would point the same way however many
    unlabeled items share them. Self-training leaves these entries out, since the guesses already carry what
    they taught. The entries of the classes' names are never returned.
    """
    of_labeled = rows.indices[: rows.indptr[labeled]]
    is_lone = np.zeros(rows.nnz, bool)
    is_lone[: len(of_labeled)] = np.bincount(of_labeled)[of_labeled] == 1
    is_lone[: rows.indptr[hints]] = False
    places = np.flatnonzero(is_lone)
    ends = places.searchsorted(rows.indptr).astype(rows.indices.dtype)
    return Rows((rows.data[places], rows.indices[places], ends), shape=rows.shape)


def distilled(
    fitted: LinearHead,
    expansion: Expansion,
    vectors: Tensor | None,
    features: Features,
    hints: int,
    kept: NDArray[np.bool_],
) -> tuple[PredictingHead, Tensor, Tensor]:
    """Return a head that predicts nearly as `fitted` does, its logits for the rows, and `fitted`'s logits.

    `vectors` and `features` describe the rows that `fitted` was trained on. Only the `kept` n-grams keep
    their weights.
    """
    columns = torch.from_numpy(kept)
    head = replace(fitted, sparse=fitted.sparse[columns])
    smaller = replace(expansion, ngrams=expansion.ngrams[columns])
    wanted_NC, from_ngrams_NC = fitted.logits(features), sparse_product(features.sparse[:, kept], head.sparse)
    if vectors is None:
        return PredictingHead(smaller, head), from_ngrams_NC + head.bias, wanted_NC

    rows_ND, count = expansion.directions(vectors).to(wanted_NC), len(expansion.landmarks)
    groups = _groups(features.dense[hints:count, hints:], wanted_NC[hints:count]) + hints
    landmarks_MD = torch.cat([rows_ND[:hints], normalize(rows_ND[groups].mean(1))])
    bias = fitted.bias + FLOOR * fitted.dense.sum(0)
    inputs, missing_NC = _inputs(rows_ND, landmarks_MD), wanted_NC - from_ngrams_NC - bias

    # This is kernel ridge regression on the new landmarks and the linear term, regularised towards the fitted
    # head.
    squares, products = dense_product(inputs.T, inputs.T), inputs.T @ missing_NC
    if len(rows_ND) < FEWEST_ROWS:
        blends = _blends(rows_ND[:count], features.dense[:count], FEWEST_ROWS - len(rows_ND))
        blended, outputs = _inputs(blends, landmarks_MD), expansion.similarities(blends) - FLOOR
        squares += BLEND_WEIGHT * dense_product(blended.T, blended.T)
        products += BLEND_WEIGHT * blended.T @ (outputs @ fitted.dense)
    among = _inputs(landmarks_MD, landmarks_MD)[:, : len(landmarks_MD)]
    kernel = torch.block_diag(among, SLOPE * torch.eye(rows_ND.shape[1], device=among.device))
    system = (squares + PENALTY * kernel).double()
    system.diagonal().add_(1e-4 + 1e-6 * system.diagonal())  # landmarks can coincide
    weights = torch.linalg.solve(system, (products + PENALTY * inputs[:count].T @ fitted.dense).double())
    curve_MC, linear_DC = weights.float().contiguous().split([*landmarks_MD.shape])

    predicting = PredictingHead(
        replace(smaller, landmarks=landmarks_MD.cpu()),
        LinearHead(curve_MC.clone(), head.sparse, bias - FLOOR * curve_MC.sum(0)),
        SLOPE * (linear_DC - landmarks_MD.T @ curve_MC),
    )
    return predicting, inputs @ weights.float() + from_ngrams_NC + bias, wanted_NC


def _inputs(directions: Tensor, landmarks: Tensor) -> Tensor:
    """Return (directions, M + D): the curve of each similarity, followed by the linear term."""
    scaled = dense_product(directions, SHARPNESS * landmarks)
    return torch.hstack([scaled.expm1().sub_(scaled).mul_(FLOOR), SLOPE * directions])


def _groups(similarities: Tensor, logits: Tensor) -> Tensor:
    """Group similar rows, as (groups, GROUP_SIZE).

    The groups do not overlap, since the difference between two overlapping groups could reveal a row.
    """
    predictions = normalize(logits.softmax(1)).cpu().numpy()
    nearness, taken = similarities.cpu().numpy(), np.zeros(len(predictions), bool)
    groups: list[NDArray[np.intp]] = []
    for row in np.argsort(-nearness.sum(1), kind="stable"):
        if not taken[row] and len(groups) < len(taken) // GROUP_SIZE:
            near = np.where(taken, -np.inf, nearness[row] + SAME_CLASS * (predictions @ predictions[row]))
            groups.append(np.argpartition(-near, GROUP_SIZE - 1)[:GROUP_SIZE])
            taken[groups[-1]] = True
    return torch.from_numpy(np.array(groups, np.int64).reshape(-1, GROUP_SIZE))


def _blends(rows: Tensor, similarities: Tensor, count: int) -> Tensor:
    """Return synthetic items. Each mixes a row with one of its neighbours and with a random other row.

    The fitted head is more confident on its own rows than on new items, so distilling on a few rows alone
    would give an overconfident head. A blend is shorter than a row, since a part of every new item resembles
    no row.
    """
    draw, own = seeded(0), torch.arange(count) % len(rows)
    nearest = similarities.topk(min(BLEND_NEIGHBOURS, len(rows))).indices.cpu()
    neighbours = nearest[own, torch.randint(nearest.shape[1], (count,), generator=draw)]
    others = torch.randint(len(rows), (count,), generator=draw)
    return BLEND_LENGTH * normalize(rows[own] + 0.7 * (rows[neighbours] + rows[others]))
