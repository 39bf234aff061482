"""The built-in strategies. They are loaded through the same entry point as those of other packages."""

from collections.abc import Sequence

import torch
from torch import Tensor

from alloop.acquisition import Samples, Shortlist, Strategy, scores
from alloop.acquisition.selectors import badge

# Votes are whole numbers, so many items tie, and every unanimous item scores 0. A term this small breaks
# those ties, and changes no other order.
TIE_BREAK = 1e-9
SAMPLED_AT_ONCE = 1024
SURE_POSITIVE = 0.45  # a sure positive ranks level with an item of this probability


class McVariance(Strategy):
    """The variance of the predicted answer's probability (Liu et al., 2020, equation 3)."""

    def score(self, samples: Samples) -> Tensor:
        return scores.mc_variance(samples.parts)


class DropoutEntropy(Strategy):
    """The entropy of the samples' votes (Zhang et al., 2019), with ties broken by the margin."""

    def __init__(self, kept_share: float = scores.KEPT_SHARE) -> None:
        if not 0 < kept_share <= 1:
            raise ValueError("`kept_share` must be above 0 and at most 1.")
        self._kept_share = kept_share

    def score(self, samples: Samples) -> Tensor:
        votes = scores.dropout_entropy(samples.probs, self._kept_share)
        return votes + TIE_BREAK * scores.closeness(samples.mean)


class Bald(Strategy):
    """Bayesian active learning by disagreement (Houlsby et al., 2011)."""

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
        # This uses the parts, since a span's `probs` cover only its few likeliest alternatives.
        return 1 - samples.parts.mean(1).double().prod(1)


class DoubtPerWord(Strategy):
    """The expected number of wrong decisions in an item, for each word that an annotator has to read."""

    needs = ("words",)

    def __init__(self, overhead: float = 20) -> None:
        """Opening and submitting an item takes as long as reading `overhead` words."""
        if not overhead > 0:
            raise ValueError("`overhead` must be above 0.")
        self._overhead = overhead

    def score(self, samples: Samples) -> Tensor:
        return (1 - samples.parts.mean(1).double()).sum(1) / (samples.words() + self._overhead)


class Relevance(Strategy):
    """Ranks the likeliest positives first, for screening."""

    needs = ("positive",)

    def score(self, samples: Samples) -> Tensor:
        return samples.relevance()


class PositiveMargin(Strategy):
    """Uncertainty about the positive class, with sure positives ahead of all but the most uncertain items.

    A common class has enough uncertain items to fill a batch. A rare class does not, so the rest of its batch
    goes to likely positives.
    """

    needs = ("positive",)

    def score(self, samples: Samples) -> Tensor:
        positive = samples.positive()
        return torch.minimum(positive, (1 - positive).clamp(min=SURE_POSITIVE) + TIE_BREAK * (1 - positive))


class Badge(Strategy):
    """BADGE (Ash et al., 2020): k-means++ over the last layer's gradients for the predicted labels."""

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
    """Gives all items equal scores, so that the seed puts them in a random order."""

    cold_start = False

    def score(self, samples: Samples) -> Tensor:
        return torch.zeros(len(samples.probs))

    def shortlist_size(self, k: int) -> int:
        return k

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int]:
        return range(k)
