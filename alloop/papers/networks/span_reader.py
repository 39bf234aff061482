"""BiDAF (Seo et al., 2017) as the span reader of Liu et al. (2020): its output layer and its training."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from alloop.models.neural.bayes import BayesianLinear, Method
from alloop.models.neural.recipe import Recipe
from alloop.models.text.passages import Cutter, Passage
from alloop.papers.networks.bidaf import LAYOUT, Bidaf, telling_unknowns_apart
from alloop.papers.networks.word_vectors import WordVectorEncoder, learned_vectors, vocabulary
from alloop.tasks.qa.learner.features import SpanEncoder
from alloop.tasks.qa.learner.heads import Drawn, Head, sampled_product
from alloop.tasks.qa.learner.recipes import ReaderDescription

# This was chosen on validation splits, as the recipes of the other span readers were.
FROM_SCRATCH = Recipe(epochs=20, batch_size=16, feature_rate=4e-3, head_rate=4e-3, patience=4, averaging=0.5)


class BidafEncoder(WordVectorEncoder, SpanEncoder):
    def vocabulary(self, texts: Iterable[str]) -> list[str]:
        return [] if self.spec.pretrained else vocabulary(texts)

    @property
    def feature_width(self) -> int:
        return 12 * self.spec.hidden_size

    def reading(self, description: ReaderDescription) -> tuple[Cutter, nn.Module]:
        spec, sampling = self.spec, description.sampling
        vectors = self.vectors if spec.pretrained else learned_vectors(description.words)
        return (
            Cutter(telling_unknowns_apart(vectors), LAYOUT, spec.window),
            Bidaf(vectors.embedding(), spec.hidden_size, sampling.feature_dropout, description.as_published),
        )

    def head(self, description: ReaderDescription) -> Head:
        return PointerHead(self.spec.hidden_size, description.sampling.method, description.sampling.dropout)

    def recipe(self, description: ReaderDescription) -> Recipe:
        return FROM_SCRATCH


class PointerHead(Head):
    """BiDAF's output layer. Of the features [M, G, M2], the start reads [M, G] and the end [G, M2]."""

    def __init__(self, hidden: int, method: Method, rate: float) -> None:
        super().__init__()
        self._width = 10 * hidden
        self.start = BayesianLinear(self._width, 1, method, rate, bias=False)
        self.end = BayesianLinear(self._width, 1, method, rate, bias=False)

    def forward(self, features: Tensor, passages: Sequence[Passage]) -> Tensor:
        sizes = [passage.rows for passage in passages]
        start, end = features[:, : self._width], features[:, -self._width :]
        return torch.cat([self.start(start, sizes), self.end(end, sizes)], 1)

    def draw(self, samples: int, generator: torch.Generator) -> Drawn:
        start, end = self.start.draw(samples, generator), self.end.draw(samples, generator)

        def logits(features: Tensor, passages: Sequence[Passage], which: slice) -> Tensor:
            left, right = features[..., : self._width], features[..., -self._width :]
            return torch.cat([sampled_product(left, start[which]), sampled_product(right, end[which])], 3)

        return logits
