"""Layers whose weights are sampled, by MC dropout (Gal and Ghahramani, 2016) or from another posterior.

Dropping an input of a layer is the same as dropping a column of its weights, so every method is written as a
way of drawing weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from alloop.models.by_name import from_papers
from alloop.models.device import seeded
from alloop.progress import progress

Method = Literal["dropout", "backprop"]

FIRST_SIGMA = 0.01
PURE_DROPOUT = 0.1  # the rate that transformers are pretrained with


class Posterior(nn.Module, ABC):
    """A distribution over one weight matrix. Its mean is stored in the layer, and passed to each method."""

    @abstractmethod
    def draw(self, mean: Tensor, samples: int, generator: torch.Generator | None = None) -> Tensor:
        """Draw weights as (samples, outputs, inputs)."""

    def kl(self, mean: Tensor) -> Tensor:
        """Return the KL divergence from the prior, which training adds to the loss."""
        return mean.new_zeros(())


class DropoutPosterior(Posterior):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def draw(self, mean: Tensor, samples: int, generator: torch.Generator | None = None) -> Tensor:
        device = generator.device if generator else mean.device
        chances = torch.rand(samples, 1, mean.shape[1], generator=generator, device=device)
        return mean * ((chances >= self.rate).to(mean) / (1 - self.rate))


def posterior_of(weights: Tensor, method: Method, rate: float, sigma: float = FIRST_SIGMA) -> Posterior:
    """Create a posterior. `rate` is the dropout rate, and `sigma` is Bayes-by-Backprop's first deviation."""
    return DropoutPosterior(rate) if method == "dropout" else from_papers("bayes=backprop")(weights, sigma)


class Bayesian(nn.Module, ABC):
    """A part of a network that samples its weights while it is in training mode."""

    @abstractmethod
    def kl(self) -> Tensor: ...


class BayesianLinear(nn.Linear, Bayesian):
    """A linear layer that samples its weights in training mode, and uses their means in evaluation mode."""

    def __init__(self, inputs: int, outputs: int, method: Method, rate: float, bias: bool = True) -> None:
        """`rate` is the dropout rate, which Bayes-by-Backprop does not use."""
        super().__init__(inputs, outputs, bias)
        self.posterior = posterior_of(self.weight, method, rate)

    def forward(self, input: Tensor, sizes: Sequence[int] | None = None) -> Tensor:
        """Apply the layer. `sizes` groups the rows, such as by text, and each group shares a dropout mask."""
        if not self.training:
            return linear(input, self.weight, self.bias)
        if not isinstance(self.posterior, DropoutPosterior):
            return linear(input, self.posterior.draw(self.weight, 1)[0], self.bias)
        if sizes is None:
            return linear(nn.functional.dropout(input, self.posterior.rate), self.weight, self.bias)
        masks = self.posterior.draw(input.new_ones(1, input.shape[1]), len(sizes))[:, 0]
        by_row = masks.repeat_interleave(torch.tensor(sizes, device=input.device), 0, output_size=len(input))
        return linear(input * by_row, self.weight, self.bias)

    def with_input(self, input: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output, and the input after dropout."""
        if self.training and isinstance(self.posterior, DropoutPosterior):
            kept = nn.functional.dropout(input, self.posterior.rate)
            return linear(kept, self.weight, self.bias), kept
        return self(input), input

    def draw(self, samples: int, generator: torch.Generator) -> Tensor:
        """Draw weights as (samples, outputs, inputs). The bias is not sampled."""
        return self.posterior.draw(self.weight, samples, generator)

    def kl(self) -> Tensor:
        return self.posterior.kl(self.weight)


def pure_passes(features: nn.Module, inputs: object, seeds: Sequence[int]) -> Iterator[Tensor]:
    """Run the feature component of a pure model once for each seed, with the weights that the seed draws.

    The weights are drawn again in every call, because so many copies of a network would not fit in memory.
    """
    with progress("Sampling the whole network", len(seeds)) as advance:
        for seed in seeds:
            yield features(inputs, generator=seeded(seed))
            advance(1)


def bayesian_parts(network: nn.Module) -> list[Bayesian]:
    return [module for module in network.modules() if isinstance(module, Bayesian)]


def use_mean_weights(network: nn.Module) -> None:
    """Turn sampling off until the next `train()`, and leave ordinary dropout as it is."""
    for part in bayesian_parts(network):
        part.training = False
