"""A classifier that first asks whether an item is of the `positive` class, and only then of which other."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.frames import Content, Predictions
from alloop.models.base import Likeliest, Sampler, Samples
from alloop.models.encoders.paired import texts_of
from alloop.tasks.classification.learner.frozen_model import FrozenClassifier


class PositiveClassifier(FrozenClassifier):
    def logits(self, texts: list[str]) -> Tensor:
        return _nested(super().logits(texts))

    def likeliest(self, items: Content) -> Likeliest:
        if not self.can_pick:
            return super().likeliest(items)
        probs = self._probs(items)
        standing = probs.clone()
        standing[:, 0] = torch.where(
            probs[:, 0] >= self._description.threshold, 2, probs[:, 0].minimum(_just_under(probs))
        )
        columns = standing.argsort(dim=1, descending=True, stable=True)
        return Likeliest(np.array(self.values, object)[columns.numpy()], probs.gather(1, columns).numpy())

    def predict(self, items: Content) -> Predictions:
        if not self.can_pick:
            return super().predict(items)
        values, probs = self.likeliest(items)
        doubt = probs[:, 1:].sum(1) + probs[:, 1:].max(1)
        columns = {
            "value": values[:, 0].tolist(),
            "confidence": probs[:, 0],
            "uncertainty": doubt.clip(max=1),
        }
        return pd.DataFrame(columns, index=items.index)

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        super().merge_classes(merged)
        self.positive = self.values[0]

    def sampler(self, samples: int, seed: int) -> Sampler:
        sample = super().sampler(samples, seed)
        return lambda items: replace(sample(items), _positive=self._chances(texts_of(items).tolist()))

    def _chances(self, texts: list[str]) -> Tensor:
        """By the head that picks, since the rare words of the first few positives lead to the next."""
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
    """Logits whose softmax gives the first class its log odds, and the others their shares of the rest."""
    return torch.cat([logits[..., :1], logits[..., 1:].log_softmax(-1)], -1)


def _just_under(probs: Tensor) -> Tensor:
    """Below the likeliest other class, and above the rest of them."""
    return probs[:, 1:].max(1).values * (1 - 1e-9)
