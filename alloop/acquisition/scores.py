"""Uncertainty scores, as pure functions. N counts items, T samples, C outcomes and P parts."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

KEPT_SHARE = 2 / 3


def mc_variance(parts_NTP: Tensor) -> Tensor:
    """Return the variance over the samples (Liu et al., 2020, equation 3), summed over the answer's parts."""
    return parts_NTP.double().var(1, correction=0).sum(1)


def dropout_entropy(probs_NTC: Tensor, kept_share: float = KEPT_SHARE) -> Tensor:
    """Return the votes' entropy without the smallest bins (Zhang et al., 2019, section 3.3)."""
    items, _, outcomes = probs_NTC.shape
    # The votes are found by max-pooling an image whose channels are the samples, which is several times
    # faster than `argmax`.
    image = probs_NTC.mT[:, None].permute(0, 3, 1, 2)
    choices_NT = max_pool2d(image, (1, outcomes), return_indices=True)[1].flatten(1)
    votes_NC = choices_NT.new_zeros(items, outcomes).scatter_add_(1, choices_NT, torch.ones_like(choices_NT))
    kept = max(2, round(kept_share * outcomes)) if outcomes > 10 else outcomes
    # The bins are sorted, so that equal votes give exactly equal scores, whichever classes received them.
    bins_NK = votes_NC.topk(kept).values.double()
    return entropy(bins_NK / bins_NK.sum(1, keepdim=True))


def entropy(probs: Tensor) -> Tensor:
    """Return the entropy in nats, over the last dimension."""
    terms: Tensor = torch.special.entr(probs)
    return terms.sum(-1)


def closeness(mean_NC: Tensor) -> Tensor:
    """Return the runner-up's mean probability divided by the winner's, which stays precise near certainty."""
    top_N2 = mean_NC.topk(2).values.double()
    return top_N2[:, 1] / top_N2[:, 0]


def margin(mean_NC: Tensor) -> Tensor:
    """Return 1 minus the winner's lead over the runner-up."""
    top_N2 = mean_NC.topk(2).values.double()
    return 1 - (top_N2[:, 0] - top_N2[:, 1])


def bald(probs_NTC: Tensor) -> Tensor:
    """Return the mutual information between an item's label and the weights (Houlsby et al., 2011)."""
    return (entropy(probs_NTC.mean(1)) - entropy(probs_NTC).mean(1)).clamp(min=0)


def output_gradient(probs_NTC: Tensor) -> Tensor:
    """Return the loss's gradient at the logits as (N, C), taking the predicted answer as the label."""
    mean_NC = probs_NTC.mean(1)
    return mean_NC - torch.nn.functional.one_hot(mean_NC.argmax(1), mean_NC.shape[1])
