"""Bayes-by-Backprop (Blundell et al., 2015): a Gaussian posterior for each weight, learned with its mean."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from alloop.models.neural.bayes import Posterior

PRIOR_SIGMAS = (0.05, 0.1)  # an equal mixture, from Liu et al. (2020), appendix A
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_prior(weights: Tensor) -> Tensor:
    """Return each weight's log density under the mixture of two Gaussians."""
    narrow, wide = (-0.5 * (weights / sigma).square() - math.log(sigma) for sigma in PRIOR_SIGMAS)
    return torch.logaddexp(narrow, wide) - math.log(2) - _LOG_ROOT_TWO_PI


def kl_divergence(mean: Tensor, sigma: Tensor) -> Tensor:
    """Return the KL divergence of a Gaussian posterior from the prior.

    The posterior's entropy is exact, and the other term is estimated from one draw.
    """
    entropy = sigma.log() + _LOG_ROOT_TWO_PI + 0.5
    return -(entropy + log_prior(mean + sigma * torch.randn_like(mean))).sum()


class GaussianPosterior(Posterior):
    def __init__(self, like: Tensor, sigma: float) -> None:
        super().__init__()
        # The standard deviation is softplus(rho), which keeps it positive.
        self.rho = nn.Parameter(torch.full_like(like, math.log(math.expm1(sigma))))

    def draw(self, mean: Tensor, samples: int, generator: torch.Generator | None = None) -> Tensor:
        device = generator.device if generator else mean.device
        noise = torch.randn(samples, *mean.shape, generator=generator, device=device)
        return mean + softplus(self.rho) * noise.to(mean)

    def kl(self, mean: Tensor) -> Tensor:
        return kl_divergence(mean, softplus(self.rho))
