"""Builds the samples of a model that makes many decisions for each text. N counts texts, and T samples."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from alloop.models.base import Samples
from alloop.models.text.ngrams import count_words

# How many of the most uncertain decisions are in `Samples.parts`, and in `Samples.probs`.
DECISIONS, JOINT_DECISIONS = 24, 4


def decision_samples(decisions: Sequence[Tensor], samples: int, texts: Iterable[str]) -> Samples:
    """`decisions` has (T, decisions) for each text: each predicted decision's probability in each sample."""
    parts_NTD = torch.ones(len(decisions), samples, DECISIONS)
    for row, own in enumerate(decisions):
        least_sure = own.mean(0).argsort(stable=True)[:DECISIONS]
        parts_NTD[row, :, : len(least_sure)] = own[:, least_sure].cpu()
    # The outcomes are all the combinations of the most uncertain decisions, with the prediction first.
    probs = torch.ones(len(decisions), samples, 1)
    for part in parts_NTD[..., :JOINT_DECISIONS].split(1, 2):
        probs = torch.cat([probs * part, probs * (1 - part)], 2)
    words = torch.tensor([*map(count_words, texts)])
    return Samples(probs, parts_NTD, {"words": lambda: words})
