"""A classifier that decides first whether an item is of the `positive` class, and then among the rest."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.models.base import Extras, Sampler, Samples
from alloop.models.encoders.paired import texts_of
from alloop.models.linear.head import LinearHead
from alloop.tasks.classification.learner.frozen_model import FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import SelfInfluence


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
            found, (positive, relevance) = sample(items), self._positive_probs(texts_of(items).tolist())
            extras: Extras = {"positive": lambda: positive, "relevance": lambda: relevance}
            return replace(found, extras={**found.extras, **extras})

        return with_positive

    def _positive_probs(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Return each text's probability of being positive, by the picking head and by the ranking head.

        These heads keep rare n-grams, and the rare words of the first few positives lead to the next ones.
        """
        picking = self._picking
        features = picking.expansion(self._encoder.encode(texts))
        own = torch.tensor([value == self.positive for value in self.values])

        def logits(head: LinearHead, influence: SelfInfluence | None) -> Tensor:
            return head.logits(features).cpu() - (influence(texts) if influence else 0)

        def probs(of_classes: Tensor) -> Tensor:
            return _nested(of_classes).double().softmax(1)[:, own].sum(1)

        picked = ranked = logits(picking.head, picking.influence)
        if picking.ranking:
            ranked = torch.hstack([logits(picking.ranking, picking.ranking_influence), picked[:, 1:]])
        return probs(picked), probs(ranked)

    def _samples(
        self, sampled: Tensor, logits: Callable[[], Tensor], features: Callable[[], Tensor]
    ) -> Samples:
        return super()._samples(_nested(sampled), logits, features)


def _nested(logits: Tensor) -> Tensor:
    """Normalise all logits but the first, so that a softmax reads the first as the positive log odds."""
    return torch.cat([logits[..., :1], logits[..., 1:].log_softmax(-1)], -1)
