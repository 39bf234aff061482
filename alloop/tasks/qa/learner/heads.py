"""The prediction component: from a token's features to its start and end logits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from alloop.models.neural.bayes import BayesianLinear, Method
from alloop.models.text.passages import Passage

HIDDEN = 64

# From (passages, columns, features) with "no answer" first, those passages, and a slice of the samples,
# to (passages, columns, samples, 2).
Drawn = Callable[[Tensor, Sequence[Passage], slice], Tensor]


class Head(nn.Module, ABC):
    @abstractmethod
    def forward(self, features: Tensor, passages: Sequence[Passage]) -> Tensor:
        """(rows, 2), for the rows of each passage in turn."""

    @abstractmethod
    def draw(self, samples: int, generator: torch.Generator) -> Drawn:
        """Draw the weights once, for any number of tokens to be run through."""

    def adapt(self, passages: Sequence[Passage], features: Iterable[Tensor]) -> None:
        """Before training: take what it needs from the training passages, and from their tokens' features."""

    def penalty(self) -> Tensor | float:
        """Minus the log prior of its weights, if it has one of its own."""
        return 0.0


def sampled_product(features: Tensor, weights: Tensor) -> Tensor:
    """(passages, columns, samples, outputs): every sample of a layer in one matrix product."""
    return (features @ weights.flatten(0, 1).T).view(*features.shape[:2], *weights.shape[:2])


class TwoLayerHead(Head):
    """The paper's two Bayesian layers, beside a direct path that can hold a QA model's own output layer.

    The second layer starts at zero, so before training the head answers exactly as that model does.
    """

    def __init__(
        self, width: int, last: int, method: Method, rate: float, pretrained: nn.Linear | None
    ) -> None:
        """The direct path reads only the `last` features, which come from the encoder's last layer."""
        super().__init__()
        self._last = last
        self.first = BayesianLinear(width, HIDDEN, method, rate)
        # A bias would shift every token alike, which a softmax over the tokens cannot see.
        self.second = BayesianLinear(HIDDEN, 2, method, rate, bias=False)
        self.direct = BayesianLinear(last, 2, method, rate, bias=False)
        if pretrained is not None:
            with torch.no_grad():
                self.second.weight.zero_()
                self.direct.weight.copy_(pretrained.weight)

    def forward(self, features: Tensor, passages: Sequence[Passage]) -> Tensor:
        sizes = [passage.rows for passage in passages]
        logits: Tensor = self.second(relu(self.first(features, sizes)), sizes)
        return logits.add(self.direct(features[:, -self._last :], sizes))

    def draw(self, samples: int, generator: torch.Generator) -> Drawn:
        layers = (self.first, self.second, self.direct)
        first, second, direct = (layer.draw(samples, generator) for layer in layers)

        def logits(features: Tensor, passages: Sequence[Passage], which: slice) -> Tensor:
            hidden = sampled_product(features, first[which]).add_(self.first.bias).relu_()
            straight = sampled_product(features[..., -self._last :], direct[which])
            return torch.einsum("nmth,toh->nmto", hidden, second[which]) + straight

        return logits
