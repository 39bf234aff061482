"""Pure functions that turn sampled start and end probabilities into spans.

A passage has a column for "no answer", which is column 0, and one for each token. In shapes, N counts
passages, T samples, K candidate spans, L all the columns, and M the columns that are sampled.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

SAMPLED_COLUMNS = 24
CANDIDATES = 16


@dataclass(frozen=True)
class Candidates:
    """The K likeliest answers, the best first. "No answer" is always among them."""

    columns_NK2: Tensor  # each candidate's first and last column
    joint_NTK: Tensor  # each sample's start probability times its end probability; 0 for a filler
    best_NT2: Tensor  # each sample's probability for the best answer's start, and for its end

    def distributions(self) -> Tensor:
        """Return each sample's probabilities as (N, T, K), given that the answer is among the candidates."""
        joint_NTK = self.joint_NTK + torch.finfo(torch.float64).tiny
        return (joint_NTK / joint_NTK.sum(2, keepdim=True)).float()


def likeliest_columns(log_probs_NL2: Tensor, size: int = SAMPLED_COLUMNS) -> Tensor:
    """Return the columns worth sampling, as (N, M): column 0, then the best starts and ends in turn."""
    ranks_NL = log_probs_NL2.argsort(dim=1, descending=True, stable=True).argsort(1).amin(2)
    ranks_NL[:, 0] = -1
    return ranks_NL.argsort(dim=1, stable=True)[:, :size]


def sampled_probabilities(logits_NMT2: Tensor, log_probs_NM2: Tensor) -> Tensor:
    """Turn sampled logits into probabilities of shape (N, M, T, 2).

    The columns that were not sampled keep the total probability that the mean weights gave them.
    """
    absent_NMT2 = log_probs_NM2.isinf()[:, :, None]
    share_N2 = log_probs_NM2.exp().sum(1)
    return logits_NMT2.masked_fill(absent_NMT2, -torch.inf).softmax(1) * share_N2[:, None, None]


def best_spans(probs_NMT2: Tensor, columns_NM: Tensor, longest: int) -> Candidates:
    """Rank the spans of up to `longest` tokens by mean start probability times mean end probability."""
    items, size = columns_NM.shape
    means_NM2 = probs_NMT2.double().mean(2)
    first_NM1, last_N1M = columns_NM[:, :, None], columns_NM[:, None, :]
    allowed_NMM = (first_NM1 > 0) & (first_NM1 <= last_N1M) & (last_N1M - first_NM1 < longest)
    products_NMM = means_NM2[:, :, None, 0] * means_NM2[:, None, :, 1]
    scores_NMM = products_NMM.where(allowed_NMM & (products_NMM > 0), -1)
    scores_NMM[:, 0, 0] = products_NMM[:, 0, 0]
    # The scores are padded with fillers, so that even a passage of one token has K candidates.
    scores = torch.nn.functional.pad(scores_NMM.flatten(1), (0, CANDIDATES), value=-1)

    spans_NK = 1 + scores[:, 1:].argsort(dim=1, descending=True, stable=True)[:, : CANDIDATES - 1]
    pairs_NK = torch.cat([spans_NK.new_zeros(items, 1), spans_NK], 1)
    scores_NK, order_NK = scores.gather(1, pairs_NK).sort(dim=1, descending=True, stable=True)
    pairs_NK = pairs_NK.gather(1, order_NK).where(scores_NK >= 0, 0)
    ends_NK2 = torch.stack([pairs_NK // size, pairs_NK % size], 2)
    probs_NKT2 = probs_NMT2.take_along_dim(ends_NK2[:, :, None], 1)
    return Candidates(
        columns_NK2=columns_NM[:, :, None].take_along_dim(ends_NK2, 1),
        joint_NTK=(probs_NKT2.double().prod(3) * (scores_NK >= 0)[..., None]).mT,
        best_NT2=probs_NKT2[:, 0],
    )
