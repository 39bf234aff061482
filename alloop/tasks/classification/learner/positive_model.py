"""A classifier that decides first whether an item is of the `positive` class, and then among the rest."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.models.base import Sampler, Samples
from alloop.models.encoders.paired import texts_of
from alloop.tasks.classification.learner.frozen_model import FrozenClassifier


class PositiveClassifier(FrozenClassifier):
    def logits(self, texts: list[str]) -> Tensor:
        return _nested(super().logits(texts))

    def _ranked(self, probs: Tensor) -> tuple[Tensor, Tensor]:
        """Rank the positive class first if it reaches its threshold, and otherwise second at best."""
        keys, positive = probs.clone(), probs[:, 0]
        under_best_other = positive.minimum(probs[:, 1:].amax(1) * (1 - 1e-9))
        keys[:, 0] = torch.where(positive >= self._description.threshold, 2, under_best_other)
        columns = keys.argsort(dim=1, descending=True, stable=True)
        return probs.gather(1, columns), columns

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        super().merge_classes(merged)
        self.positive = self.values[0]

    def sampler(self, samples: int, seed: int) -> Sampler:
        sample = super().sampler(samples, seed)

        def with_positive(items: Content) -> Samples:
            found, positive = sample(items), self._positive_probs(texts_of(items).tolist())
            return replace(found, extras={**found.extras, "positive": lambda: positive})

        return with_positive

    def _positive_probs(self, texts: list[str]) -> Tensor:
        """Return each text's probability of being positive, according to the picking head.

        That head is fitted to rank every kind of positive early. It also keeps rare n-grams, and the rare
        words of the first few positives lead to the next ones.
        """
        picking = self._picking
        logits = picking.head.logits(picking.expansion(self._encoder.encode(texts))).cpu()
        logits = logits - picking.influence(texts) if picking.influence else logits
        own = torch.tensor([value == self.positive for value in self.values])
        return _nested(logits).double().softmax(1)[:, own].sum(1)

    def _samples(
        self, sampled: Tensor, logits: Callable[[], Tensor], features: Callable[[], Tensor]
    ) -> Samples:
        return super()._samples(_nested(sampled), logits, features)


def _nested(logits: Tensor) -> Tensor:
    """Normalise all logits but the first, so that a softmax reads the first as the positive log odds."""
    return torch.cat([logits[..., :1], logits[..., 1:].log_softmax(-1)], -1)
