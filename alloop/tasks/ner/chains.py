"""A linear-chain CRF over BIO tags that allows only the valid transitions, as pure functions.

Tag 0 is O, tag 2c + 1 begins an entity of class c, and tag 2c + 2 continues it. In shapes, L counts words, N
texts and K tags. A position past a text's end must have all of its probability on O.
"""

import torch
from torch import Tensor

TINY = 1e-30


def transitions(tags: int, like: Tensor) -> Tensor:
    """Return a (K, K) matrix with 1 where the column's tag may follow the row's tag."""
    after = torch.arange(tags, device=like.device)
    continues = (after > 0) & (after % 2 == 0)
    return (~continues | ((after[:, None] + 1) // 2 == after // 2)).to(like)


def forward(probs_LK: Tensor, opening_K: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
    """Run the forward algorithm on (L, ..., K). `opening_K` says which tags may come first.

    Return each word's distribution given the words so far, and the log of the valid paths' total probability.
    """
    allowed_KK = transitions(probs_LK.shape[-1], probs_LK)
    reach, beliefs, totals = allowed_KK[0] if opening_K is None else opening_K, [], []
    for probs in probs_LK.unbind():
        totals.append((belief := reach * probs).sum(-1, keepdim=True) + TINY)
        beliefs.append(belief / totals[-1])
        reach = beliefs[-1] @ allowed_KK
    return beliefs, torch.cat(totals, -1).log().sum(-1)


def log_total(probs_LK: Tensor, opening_K: Tensor) -> Tensor:
    """Return the log of the valid paths' total probability, with a gradient that is cheap to compute.

    The gradient in the log probabilities is the marginals, so autograd need not go through the recursion.
    """
    beliefs, total = forward(probs_LK.detach(), opening_K)
    if not probs_LK.requires_grad:
        return total
    tangent = (_smoothed(beliefs, probs_LK.detach()) * (probs_LK + TINY).log()).sum((0, -1))
    return total + (tangent - tangent.detach())


def marginals(probs_LK: Tensor) -> Tensor:
    """Return each word's distribution over tags given all the words, as (L, ..., K)."""
    return _smoothed(forward(probs_LK)[0], probs_LK)


def _smoothed(beliefs: list[Tensor], probs_LK: Tensor) -> Tensor:
    """Run the backward pass, which turns the forward distributions into marginals."""
    allowed_KK, later = transitions(probs_LK.shape[-1], probs_LK), torch.ones_like(probs_LK[0])
    for word in reversed(range(len(beliefs))):
        beliefs[word] = beliefs[word] * later
        later = (later * probs_LK[word]) @ allowed_KK.T
        later = later / (later.sum(-1, keepdim=True) + TINY)
    joint_LK = torch.stack(beliefs)
    return joint_LK / (joint_LK.sum(-1, keepdim=True) + TINY)


def best_paths(probs_LNK: Tensor) -> tuple[Tensor, Tensor]:
    """Return the likeliest valid tags as (L, N), and their log probability, by the Viterbi algorithm."""
    barred_KK = transitions(probs_LNK.shape[2], probs_LNK).log()
    reach_NK, steps = barred_KK[:1], []
    for scores_NK in (probs_LNK + TINY).log():
        reach_NK, before_NK = ((reach_NK + scores_NK)[..., None] + barred_KK).max(1)
        steps.append(before_NK)
    path = [torch.zeros_like(steps[0][:, :1])]  # an O after the end, which any tag may precede
    for before_NK in reversed(steps):
        path.append(before_NK.gather(1, path[-1]))
    return torch.cat(path[:0:-1], 1).T, reach_NK[:, 0]
