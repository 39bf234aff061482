"""The metric loss of Zhang et al. (2019), equations 1 to 3. N counts items, D dimensions and K classes."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

INTER_WEIGHT = 0.1  # the paper's lambda


def metric_loss(features_ND: Tensor, classes_N: Tensor, margin: float) -> Tensor:
    """Return a loss that pulls each class of a batch together, and pushes classes `margin` apart.

    A class with one item has no pair of its own, and so no intra-class term.
    """
    norms_N = features_ND.square().sum(1)
    squares_NN = (norms_N[:, None] + norms_N - 2 * features_ND @ features_ND.T).clamp(min=0)
    distance_NN = squares_NN / features_ND.shape[1]
    members_NK = one_hot(classes_N.unique(return_inverse=True)[1]).to(features_ND)
    sizes_N = members_NK @ members_NK.sum(0)
    same_NN = classes_N[:, None] == classes_N
    # Each ordered pair is divided by the number of ordered pairs that its two classes make.
    pairs_NN = sizes_N[:, None] * (sizes_N - same_NN.to(sizes_N)).clamp(min=1)
    terms_NN = torch.where(same_NN, distance_NN, INTER_WEIGHT * (margin - distance_NN).relu())
    return (terms_NN / pairs_NN).fill_diagonal_(0).sum()
