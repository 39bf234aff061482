"""The interface of a reader's heads, which give each token's start and end logits, and the paper's head."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from alloop.models.neural.bayes import BayesianLinear, Method
from alloop.models.text.passages import Passage

HIDDEN = 64

# A head with its weights drawn. It takes features of shape (passages, columns, features) with "no answer"
# first, the passages, and a slice of the samples. It returns logits of shape (passages, columns, samples, 2).
Drawn = Callable[[Tensor, Sequence[Passage], slice], Tensor]


class Head(nn.Module, ABC):
    @abstractmethod
    def forward(self, features: Tensor, passages: Sequence[Passage]) -> Tensor:
        """Return the start and end logits as (rows, 2), with one passage's rows after another's."""

    @abstractmethod
    def draw(self, samples: int, generator: torch.Generator) -> Drawn:
        """Draw the weights once, for any number of tokens to be run through."""

    def adapt(self, passages: Sequence[Passage], features: Iterable[Tensor]) -> None:
        """Before training, take any statistics that the head needs from the passages and their features."""

    def penalty(self) -> Tensor | float:
        """Return the negative log prior of the weights, if this head has a prior of its own."""
        return 0.0


def sampled_product(features: Tensor, weights: Tensor) -> Tensor:
    """Apply all samples of a layer in one matrix product, giving (passages, columns, samples, outputs)."""
    return (features @ weights.flatten(0, 1).T).view(*features.shape[:2], *weights.shape[:2])


class TwoLayerHead(Head):
    """The two Bayesian layers of Liu et al. (2020), plus a direct path for a QA model's output layer.

    With such a model the second layer starts at zero, so the untrained head answers as the model does.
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
