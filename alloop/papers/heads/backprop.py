"""Bayes-by-Backprop (Blundell et al., 2015) for the linear head on frozen features.

Ridge regression takes the place of the deterministic warm-up in Liu et al. (2020).
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from alloop.models.device import seeding
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import Features, LinearHead, SampledHead
from alloop.models.linear.ridge import Ridge
from alloop.models.text.ngrams import Rows
from alloop.papers.networks.backprop import PRIOR_SIGMAS, kl_divergence
from alloop.progress import progress
from alloop.tasks.classification.learner.heads import Fit, Head, TrainingRows

STEPS = 60
BATCH_ROWS = 512
MEAN_RATE, RHO_RATE = 0.002, 0.05


class BackpropHead(Head):
    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        start = Ridge(features, rows.targets, len(rows.classes), len(rows.hints)).supervised()
        with seeding(seed):
            mean, sigma = fit_posterior(features, rows.targets, start, expansion.whitening())
        return Fit(mean, mean, features, sigma)


def fit_posterior(
    features: Features, targets: Tensor, start: LinearHead, basis: tuple[Tensor, Tensor]
) -> tuple[LinearHead, LinearHead]:
    """Return the mean head, and each weight's standard deviation. Call this under `seeding`.

    The dense weights are independent in the whitened `basis`, and their deviations are given in that basis.
    """
    dense = features.dense @ basis[0]
    blocks = [basis[1] @ start.dense, start.sparse]
    # The prior's widths are fixed, so each block is rescaled until the warm-up's weights are of that size.
    units = [block.square().mean().sqrt().nan_to_num().clamp(min=1e-6) / PRIOR_SIGMAS[1] for block in blocks]
    means = [(block / unit).requires_grad_() for block, unit in zip(blocks, units, strict=True)]
    rhos = [torch.full_like(block, PRIOR_SIGMAS[0]).expm1().log().requires_grad_() for block in blocks]
    optimiser = torch.optim.Adam([{"params": means, "lr": MEAN_RATE}, {"params": rhos, "lr": RHO_RATE}])

    def heads() -> tuple[LinearHead, LinearHead]:
        mean = LinearHead(units[0] * means[0], units[1] * means[1], start.bias)
        return mean, LinearHead(units[0] * softplus(rhos[0]), units[1] * softplus(rhos[1]), 0 * start.bias)

    with progress("Bayes-by-Backprop", STEPS) as advance:
        for _ in range(STEPS):
            rows = torch.randperm(len(targets))[:BATCH_ROWS]
            batch = Features(dense[rows], features.sparse[rows.numpy()])
            mean, sigma = heads()
            # This is the local reparameterisation trick. Drawing the logits is equivalent to drawing the
            # weights, with far less noise in the gradient.
            squares = Features(batch.dense.square(), Rows(batch.sparse.power(2)))
            variance = LinearHead(sigma.dense.square(), sigma.sparse.square(), sigma.bias).logits(squares)
            logits = mean.logits(batch) + (variance + 1e-8).sqrt() * torch.randn_like(variance)
            divergence = sum(kl_divergence(m, softplus(rho)) for m, rho in zip(means, rhos, strict=True))
            optimiser.zero_grad()
            (cross_entropy(logits, targets[rows]) + divergence / len(targets)).backward()
            optimiser.step()
            advance(1)
    with torch.no_grad():
        mean, sigma = heads()
        return LinearHead(basis[0] @ mean.dense, mean.sparse, mean.bias), sigma


@dataclass(frozen=True)
class GaussianHead:
    """T draws from the posterior, by Flipout (Wen et al., 2018).

    A draw of every n-gram's weights for each sample would not fit in memory. One shared draw, with random
    signs on its rows and columns, gives each sample the same distribution.
    """

    mean: LinearHead
    noise: LinearHead
    half_kept: SampledHead
    signs: Tensor  # (samples, classes)

    @classmethod
    def draw(
        cls,
        mean: LinearHead,
        sigma: LinearHead,
        samples: int,
        generator: torch.Generator,
        basis: tuple[Tensor, Tensor],
    ) -> "GaussianHead":
        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator).to(mean.bias.device)

        dense, sparse = (block * normal(*block.shape) for block in (sigma.dense, sigma.sparse))
        noise = LinearHead(basis[0] @ dense, sparse, sigma.bias)
        half_kept = noise.with_dropout(0.5, samples, generator, basis)
        return cls(mean, noise, half_kept, normal(samples, len(mean.bias)).sign())

    def logits(self, features: Features) -> Tensor:
        """Return (items, samples, classes)."""
        # Twice a random half of the terms, minus all of them, is their sum with random signs.
        flipped = self.half_kept.logits(features) - self.noise.logits(features)[:, None]
        return self.mean.logits(features)[:, None] + flipped * self.signs
