"""The scores that Zhang et al. (2019) compare dropout-entropy with, and plain ones that sample nothing."""

import torch
from torch import Tensor

from alloop.acquisition import Samples, Strategy, scores
from alloop.acquisition.strategies import TIE_BREAK
from alloop.models.base import Labeled
from alloop.papers.nngp import GaussianProcess

COMPARED_AT_ONCE = 512  # items, each with every labelled one


class Softmax(Strategy):
    """The least confidence of one pass without dropout."""

    needs = ("logits",)

    def score(self, samples: Samples) -> Tensor:
        """Return 1 minus the best probability. It is computed as the others' sum, to stay precise near 0."""
        return _other_probabilities(samples).sum(1)


class PlainMargin(Strategy):
    """The margin of one pass without dropout, which is the `uncertainty` that `predict` gives."""

    needs = ("logits",)

    def score(self, samples: Samples) -> Tensor:
        """Return 1 minus the winner's lead, which equals the sum of the others plus the runner-up."""
        others = _other_probabilities(samples)
        return others.sum(1) + others[:, -1:].sum(1)  # one class alone has no runner-up


class PlVariance(Strategy):
    """The PL-Variance baseline of Zhang et al. (2019): an item is uncertain if its logits hardly differ."""

    needs = ("logits",)

    def score(self, samples: Samples) -> Tensor:
        return 1 / (1 + samples.logits().double().var(1, correction=0))


class DropoutVariance(Strategy):
    """The predictive variance of Gal and Ghahramani (2016), summed over the outcomes."""

    def score(self, samples: Samples) -> Tensor:
        return scores.mc_variance(samples.probs)


class Distance(Strategy):
    """1 minus the distance-based confidence of Mandelbaum and Weinshall (2017).

    The score is the share of an item's nearest labelled neighbours that are not of the predicted class. Each
    neighbour has the weight exp(-distance).
    """

    needs = ("logits", "features", "labeled")

    def __init__(self, neighbours: int = 10) -> None:
        self._neighbours = _positive("neighbours", neighbours)

    def score(self, samples: Samples) -> Tensor:
        labeled, predicted = samples.labeled(), samples.logits().argmax(1)
        known, each = labeled.features.double(), []
        for rows in torch.arange(len(predicted)).split(COMPARED_AT_ONCE):
            distances = torch.cdist(samples.features()[rows].double(), known)
            nearest = distances.topk(min(self._neighbours, len(known)), largest=False)
            differs = labeled.classes[nearest.indices] != predicted[rows, None]
            dissent = ((-nearest.values).softmax(1) * differs).sum(1)
            # The neighbours are often unanimous. Such ties are broken by distance, since distant neighbours
            # are weaker evidence.
            each.append(dissent + TIE_BREAK * nearest.values.mean(1))
        return torch.cat(each)


class Nngp(Strategy):
    """The predictive variance of a neural network Gaussian process (Lee et al., 2018)."""

    needs = ("features", "labeled")

    def __init__(self, labels: int = 3000) -> None:
        """The process is conditioned on at most this many `labels`, since its cost grows with their cube."""
        self._labels = _positive("labels", labels)
        self._fitted: tuple[Labeled, GaussianProcess] | None = None

    def score(self, samples: Samples) -> Tensor:
        labeled = samples.labeled()
        if self._fitted is None or self._fitted[0] is not labeled:
            self._fitted = labeled, GaussianProcess(labeled.features[: self._labels])
        return torch.cat([*map(self._fitted[1].variance, samples.features().split(COMPARED_AT_ONCE))])


def _other_probabilities(samples: Samples) -> Tensor:
    """Return (items, classes - 1): each item's probabilities in ascending order, without the highest."""
    return samples.logits().double().softmax(1).sort(dim=1).values[:, :-1]


def _positive(name: str, value: object) -> int:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"`{name}` must be a whole number above 0.")
    return value
