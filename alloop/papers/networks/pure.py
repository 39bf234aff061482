"""The "pure" models that Liu et al. (2020) compare FAB with, which sample the encoder as well as the head."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from alloop.models.device import encoding_device, seeded
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.models.inference.engines import Engine, Frozen, Inputs, TorchEngine
from alloop.models.neural.bayes import PURE_DROPOUT, Bayesian, Method, posterior_of
from alloop.progress import progress


class Sampled(Bayesian):
    """Makes every trainable weight matrix of a network Bayesian.

    Embedding tables are not sampled, since the paper's word vectors are fixed.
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
        # The noise is proportional to each matrix's weights, since a fixed size would overwhelm a pretrained
        # network.
        self.posteriors = nn.ModuleList(
            posterior_of(mean, method, rate, float(mean.detach().abs().mean()) / 20 + 1e-6)
            for mean in means.values()
        )

    def _pairs(self) -> Iterator[tuple[str, Tensor, Any]]:
        """Yield the name, the mean and the posterior of each matrix."""
        return zip(self._names, map(self.network.get_parameter, self._names), self.posteriors, strict=True)

    def forward(self, *inputs: Any, generator: torch.Generator | None = None) -> Any:
        """Run the network with one draw of the weights if it is training or has a `generator`.

        Otherwise the network runs with its mean weights.
        """
        if generator is None and not self.training:
            return self.network(*inputs)
        weights = {name: posterior.draw(mean, 1, generator)[0] for name, mean, posterior in self._pairs()}
        return functional_call(self.network, weights, inputs)

    def kl(self) -> Tensor:
        return torch.stack([posterior.kl(mean) for _, mean, posterior in self._pairs()]).sum()


class SampledVectors:
    """Computes a frozen transformer's vectors under draws of all its weights. They cannot be cached."""

    def __init__(self, transformer: FrozenTransformer, method: Method) -> None:
        self._transformer = transformer
        self._network = load_encoder(transformer.pretrained).to(encoding_device())
        self._sampled = Sampled(self._network, method, PURE_DROPOUT).eval()

    def __call__(self, texts: list[str], seeds: Sequence[int]) -> Iterator[Tensor]:
        """Yield the texts' vectors once for each seed, under the weights that the seed draws."""
        with progress("Sampling the encoder", len(texts) * len(seeds)) as advance:
            for seed in seeds:
                [(vectors, _)] = self._transformer.compute([texts], advance, self._engine(seed))
                yield torch.from_numpy(vectors)

    def _engine(self, seed: int) -> Engine:
        def read(inputs: Inputs) -> Any:
            states = self._sampled(inputs["input_ids"], inputs["attention_mask"], generator=seeded(seed))
            return states.last_hidden_state

        return TorchEngine(lambda: Frozen(self._network, read), "float32", self._transformer.pooler.is_mean)
