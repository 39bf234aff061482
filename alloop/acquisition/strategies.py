"""The built-in strategies. They load through the same entry point as anyone else's."""

from collections.abc import Sequence

import torch
from torch import Tensor

from alloop.acquisition import Samples, Shortlist, Strategy, scores
from alloop.acquisition.selectors import badge

# Votes are whole numbers, so every unanimous item scores 0. This orders equal votes and no others.
TIE_BREAK = 1e-9
SAMPLED_AT_ONCE = 1024
SURE_POSITIVE = 0.45  # ranks with an item of this probability


class McVariance(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.mc_variance(samples.parts)


class DropoutEntropy(Strategy):
    def __init__(self, kept_share: float = scores.KEPT_SHARE) -> None:
        if not 0 < kept_share <= 1:
            raise ValueError("`kept_share` must be above 0 and at most 1.")
        self._kept_share = kept_share

    def score(self, samples: Samples) -> Tensor:
        votes = scores.dropout_entropy(samples.probs, self._kept_share)
        return votes + TIE_BREAK * scores.closeness(samples.mean)


class Bald(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.bald(samples.probs)


class Entropy(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.entropy(samples.mean)


class Margin(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return scores.margin(samples.mean)


class LeastConfidence(Strategy):
    def score(self, samples: Samples) -> Tensor:
        # From the parts, since a span's `probs` cover only its few likeliest rivals.
        return 1 - samples.parts.mean(1).double().prod(1)


class DoubtPerWord(Strategy):
    """The wrong decisions to expect in an item, for each word that an annotator is paid to read."""

    needs = ("words",)

    def __init__(self, overhead: float = 20) -> None:
        """Opening and submitting an item costs as much as `overhead` words."""
        if not overhead > 0:
            raise ValueError("`overhead` must be above 0.")
        self._overhead = overhead

    def score(self, samples: Samples) -> Tensor:
        return (1 - samples.parts.mean(1).double()).sum(1) / (samples.words() + self._overhead)


class Relevance(Strategy):
    """The likeliest positives first, for screening."""

    needs = ("positive",)

    def score(self, samples: Samples) -> Tensor:
        return samples.positive()


class PositiveMargin(Strategy):
    """Doubt about the positive class, with sure positives ahead of all but the most doubtful items.

    A common class has enough of those to fill a batch. A rare one has not, and its batch goes on to find it.
    """

    needs = ("positive",)

    def score(self, samples: Samples) -> Tensor:
        positive = samples.positive()
        return torch.minimum(positive, (1 - positive).clamp(min=SURE_POSITIVE) + TIE_BREAK * (1 - positive))


class Badge(Strategy):
    """Ash et al., 2020: k-means++ over the gradients that the predicted labels would give the last layer."""

    def score(self, samples: Samples) -> Tensor:
        return scores.output_gradient(samples.probs).square().sum(1).sqrt()

    def shortlist_size(self, k: int) -> int:
        return max(5 * k, 10_000)

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int]:
        chunks = torch.arange(len(shortlist.scores)).split(SAMPLED_AT_ONCE)
        sampled = (shortlist.samples(shortlist.seed, rows.tolist()).probs for rows in chunks)
        gradients = torch.cat([scores.output_gradient(probs) for probs in sampled])
        return badge(gradients, shortlist.features(), k, shortlist.seed)


class Random(Strategy):
    """Equal scores, which the seed puts in a random order."""

    cold_start = False

    def score(self, samples: Samples) -> Tensor:
        return torch.zeros(len(samples.probs))

    def shortlist_size(self, k: int) -> int:
        return k

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int]:
        return range(k)
