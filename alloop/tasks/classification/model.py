"""A trained classifier on frozen features: its predictions, its samples and its files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from alloop.hashing import derive_seed
from alloop.models.base import Model, Sampler, Samples
from alloop.models.device import best_device, seeded
from alloop.models.expansion import Expansion
from alloop.models.frozen import Encoded, EncoderSpec, FrozenEncoder
from alloop.models.head import LinearHead, SampledHead
from alloop.models.saved import save_model
from alloop.models.variational import GaussianHead
from alloop.settings import ModelSettings

CHUNK_PROBABILITIES = 2**24


class Description(BaseModel):
    encoder: EncoderSpec
    fingerprint: str
    values: list[str]
    labelled_classes: int


@dataclass(frozen=True)
class Weights:
    expansion: Expansion
    supervised: LinearHead  # the one that is sampled: the model's own guesses must settle no doubt
    self_trained: LinearHead | None = None
    sigma: LinearHead | None = None  # under Bayes-by-Backprop

    def tensors(self) -> dict[str, Tensor]:
        parts = {name: part for name, part in vars(self).items() if part}
        return {
            f"{name}.{field}": tensor for name, part in parts.items() for field, tensor in vars(part).items()
        }

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "Weights":
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            part, _, field = name.partition(".")
            parts.setdefault(part, {})[field] = tensor if part == "expansion" else tensor.to(best_device())
        return cls(
            Expansion(**parts.pop("expansion")), **{name: LinearHead(**part) for name, part in parts.items()}
        )


class FrozenClassifier(Model):
    def __init__(
        self, encoder: FrozenEncoder, weights: Weights, description: Description, settings: ModelSettings
    ) -> None:
        self._encoder, self._weights = encoder, weights
        self._description, self._settings = description, settings
        self.values, self.can_pick = description.values, description.labelled_classes > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (settings.samples * len(self.values)), 1, 2048))

    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        features = self._weights.expansion(self._encoder.encode(items["text"].tolist()))
        head = self._weights.self_trained or self._weights.supervised
        probs = head.logits(features).double().softmax(1).cpu()
        best = probs.argmax(1)
        if not self.can_pick:  # labels of one class say nothing about the others
            probs = torch.full((len(items), 2), 0.5, dtype=torch.float64)
        ranked = probs.sort(dim=1, descending=True).values
        columns = {
            "value": np.array(self.values)[best.numpy()],
            "confidence": ranked[:, 0].numpy(),
            "uncertainty": (ranked[:, 1:].sum(1) + ranked[:, 1]).numpy(),  # 1 - margin, without cancellation
        }
        return pd.DataFrame(columns, index=items.index)

    def sampler(self, samples: int, seed: int) -> Sampler:
        mean, sigma, transformer = self._weights.supervised, self._weights.sigma, self._encoder.transformer
        expansion = self._weights.expansion.with_first(len(mean.dense))
        head: SampledHead | GaussianHead
        if sigma:
            head = GaussianHead.draw(mean, sigma, samples, seeded(seed), expansion.whitening())
        else:
            head = mean.with_dropout(self._settings.dropout, samples, seeded(seed), expansion.whitening())

        def sample(items: pd.DataFrame) -> Samples:
            texts = items["text"].tolist()
            encoded = self._encoder.encode(texts)
            if self._settings.pure and transformer:
                seeds = [derive_seed(seed, "pure", t) for t in range(samples)]
                passes = enumerate(transformer.sample(texts, self._settings.bayes, seeds))
                each = [head.logits(expansion(Encoded(v, encoded.counts)))[:, t].clone() for t, v in passes]
                logits = torch.stack(each, 1)
            else:
                logits = head.logits(expansion(encoded))
            probs = logits.softmax(2)
            return Samples(probs, probs.take_along_dim(probs.mean(1).argmax(1)[:, None, None], 2))

        return sample

    def save(self, folder: Path) -> None:
        save_model(folder, self._description, self._weights.tensors())

    @property
    def pretrained(self) -> list[str]:
        name = self._description.encoder.transformer
        return [name] if name else []
