"""Weights that are sampled: MC dropout (Gal and Ghahramani) and Bayes-by-Backprop (Blundell et al.).

Dropping a layer's input is dropping a column of its weights, so both methods come down to drawing weights.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import linear, softplus

Method = Literal["dropout", "backprop"]

PRIOR_SIGMAS = (0.05, 0.1)  # Liu et al., appendix A; mixed in equal parts
FIRST_SIGMA = 0.01
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_prior(weights: Tensor) -> Tensor:
    """Each weight's log density under the mixture of two Gaussians."""
    narrow, wide = (-0.5 * (weights / sigma).square() - math.log(sigma) for sigma in PRIOR_SIGMAS)
    return torch.logaddexp(narrow, wide) - math.log(2) - _LOG_ROOT_TWO_PI


def kl_divergence(mean: Tensor, sigma: Tensor) -> Tensor:
    """From a Gaussian posterior to the prior. The entropy is exact, and the rest is estimated by one draw."""
    entropy = sigma.log() + _LOG_ROOT_TWO_PI + 0.5
    return -(entropy + log_prior(mean + sigma * torch.randn_like(mean))).sum()


class Posterior(nn.Module):
    """What is uncertain about one weight matrix, whose mean lives in its own layer."""

    def __init__(self, like: Tensor, method: Method, rate: float, sigma: float = FIRST_SIGMA) -> None:
        super().__init__()
        self.rate = rate
        # The standard deviation is softplus(rho), which keeps it positive.
        first_rho = math.log(math.expm1(sigma))
        self.rho = nn.Parameter(torch.full_like(like, first_rho)) if method == "backprop" else None

    def draw(self, mean: Tensor, samples: int, generator: torch.Generator | None = None) -> Tensor:
        """(samples, outputs, inputs)."""
        device = generator.device if generator else mean.device
        if self.rho is None:
            chances = torch.rand(samples, 1, mean.shape[1], generator=generator, device=device)
            return mean * ((chances >= self.rate).to(mean) / (1 - self.rate))
        noise = torch.randn(samples, *mean.shape, generator=generator, device=device)
        return mean + softplus(self.rho) * noise.to(mean)

    def kl(self, mean: Tensor) -> Tensor:
        return mean.new_zeros(()) if self.rho is None else kl_divergence(mean, softplus(self.rho))


class BayesianLinear(nn.Linear):
    """A linear layer that is noisy in training mode, and uses its mean weights in evaluation mode."""

    def __init__(self, inputs: int, outputs: int, method: Method, rate: float, bias: bool = True) -> None:
        """`rate` is the dropout rate, which Bayes-by-Backprop does not use."""
        super().__init__(inputs, outputs, bias)
        self.posterior = Posterior(self.weight, method, rate)

    def forward(self, input: Tensor, sizes: Sequence[int] | None = None) -> Tensor:
        """With `sizes`, each run of that many rows, such as the tokens of one text, shares a dropout mask."""
        if not self.training:
            return linear(input, self.weight, self.bias)
        if self.posterior.rho is not None:
            return linear(input, self.posterior.draw(self.weight, 1)[0], self.bias)
        if sizes is None:
            return linear(nn.functional.dropout(input, self.posterior.rate), self.weight, self.bias)
        masks = self.posterior.draw(input.new_ones(1, input.shape[1]), len(sizes))[:, 0]
        by_row = masks.repeat_interleave(torch.tensor(sizes, device=input.device), 0, output_size=len(input))
        return linear(input * by_row, self.weight, self.bias)

    def with_input(self, input: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the input as dropout left it."""
        if self.training and self.posterior.rho is None:
            kept = nn.functional.dropout(input, self.posterior.rate)
            return linear(kept, self.weight, self.bias), kept
        return self(input), input

    def draw(self, samples: int, generator: torch.Generator) -> Tensor:
        """(samples, outputs, inputs). The bias is not sampled."""
        return self.posterior.draw(self.weight, samples, generator)

    def kl(self) -> Tensor:
        return self.posterior.kl(self.weight)


class Sampled(nn.Module):
    """Makes every trainable weight matrix of a network Bayesian: the "pure" model that FAB is compared with.

    Embedding tables are left alone, as the paper's fixed word vectors are.
    """

    def __init__(self, network: nn.Module, method: Method, rate: float) -> None:
        super().__init__()
        self.network = network
        tables = {id(module.weight) for module in network.modules() if isinstance(module, nn.Embedding)}
        means = {
            name: weights
            for name, weights in network.named_parameters()
            if weights.requires_grad and weights.ndim == 2 and id(weights) not in tables
        }
        self._names = list(means)
        # Noise in proportion to each matrix, or a pretrained network would drown in it.
        self._posteriors = [
            Posterior(mean, method, rate, float(mean.detach().abs().mean()) / 20 + 1e-6)
            for mean in means.values()
        ]
        self.posteriors = nn.ModuleList(self._posteriors)

    def _pairs(self) -> list[tuple[str, Tensor, Posterior]]:
        return [
            (name, self.network.get_parameter(name), posterior)
            for name, posterior in zip(self._names, self._posteriors, strict=True)
        ]

    def forward(self, *inputs: Any, generator: torch.Generator | None = None) -> Any:
        """One draw of the weights in training mode or with a `generator`, and otherwise their means."""
        if generator is None and not self.training:
            return self.network(*inputs)
        weights = {name: posterior.draw(mean, 1, generator)[0] for name, mean, posterior in self._pairs()}
        return functional_call(self.network, weights, inputs)

    def kl(self) -> Tensor:
        return torch.stack([posterior.kl(mean) for _, mean, posterior in self._pairs()]).sum()


def bayesian_parts(network: nn.Module) -> list[BayesianLinear | Sampled]:
    return [module for module in network.modules() if isinstance(module, BayesianLinear | Sampled)]


def use_mean_weights(network: nn.Module) -> None:
    """Turn sampling off until the next `train()`, and leave ordinary dropout as it is."""
    for part in bayesian_parts(network):
        part.training = False
