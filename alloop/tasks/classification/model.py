"""A trained classifier on frozen features: its predictions, its samples and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from alloop.hashing import derive_seed, digest
from alloop.models.base import Sampler, Samples
from alloop.models.device import current_device, seeded
from alloop.models.expansion import Expansion
from alloop.models.frozen import Encoded, EncoderSpec, FrozenEncoder
from alloop.models.head import Features, LinearHead
from alloop.models.saved import save_model
from alloop.models.variational import GaussianHead
from alloop.settings import ModelSettings
from alloop.tasks.classification.classifier import Classifier
from alloop.tasks.classification.labeled import FindLabeled, labeled_tensors


class Description(BaseModel):
    kind: Literal["frozen"] = "frozen"
    encoder: EncoderSpec
    fingerprint: str
    values: list[str]
    labeled_classes: int
    dropout: float | None = None  # the rate that it was trained with. Ridge has none, and takes the setting


@dataclass(frozen=True)
class Echoes:
    """What self-training's guess for a pool item adds to that item's own logits.

    Left in, it would make the model surer of those items than of test items, and no more often right.
    """

    texts: Tensor  # hashes, in order
    logits: Tensor

    @classmethod
    def of(cls, texts: list[str], logits: Tensor) -> "Echoes":
        hashes, order = _hashes(texts).sort()
        return cls(hashes, logits.cpu()[order])

    def __call__(self, texts: list[str]) -> Tensor:
        hashes = _hashes(texts)
        rows = torch.searchsorted(self.texts, hashes).clamp(max=len(self.texts) - 1)
        return self.logits[rows] * (self.texts[rows] == hashes)[:, None]


def _hashes(texts: list[str]) -> Tensor:
    # A copy with other spacing has the same features, and so the same echo.
    return torch.tensor([int(digest(" ".join(text.split())), 16) >> 1 for text in texts], dtype=torch.int64)


@dataclass(frozen=True)
class Weights:
    expansion: Expansion
    supervised: LinearHead  # the one that is sampled: the model's own guesses must settle no doubt
    self_trained: LinearHead | None = None
    sigma: LinearHead | None = None  # under Bayes-by-Backprop
    echoes: Echoes | None = None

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
            parts.setdefault(part, {})[field] = (
                tensor if part in ("expansion", "echoes") else tensor.to(current_device())
            )
        expansion, echoes = Expansion(**parts.pop("expansion")), parts.pop("echoes", None)
        heads = {name: LinearHead(**part) for name, part in parts.items()}
        return cls(expansion, **heads, echoes=Echoes(**echoes) if echoes else None)


class FrozenClassifier(Classifier):
    def __init__(
        self,
        encoder: FrozenEncoder,
        weights: Weights,
        description: Description,
        settings: ModelSettings,
        labeled: FindLabeled,
    ) -> None:
        super().__init__(description.values, description.labeled_classes, settings.samples, labeled)
        self._encoder, self._weights = encoder, weights
        self._description, self._settings = description, settings

    def logits(self, texts: list[str]) -> Tensor:
        head = self._weights.self_trained or self._weights.supervised
        logits = head.logits(self._weights.expansion(self._encoder.encode(texts)))
        return logits - self._weights.echoes(texts).to(logits) if self._weights.echoes else logits

    def features(self, texts: list[str]) -> Tensor:
        expansion, encoded = self._weights.expansion.with_first(0), self._encoder.encode(texts)
        return expansion.compact(encoded.vectors, expansion(encoded).sparse)

    def sampler(self, samples: int, seed: int) -> Sampler:
        mean, sigma, transformer = self._weights.supervised, self._weights.sigma, self._encoder.transformer
        expansion = self._weights.expansion.with_first(len(mean.dense))
        basis = expansion.whitening()
        head: Callable[[Features], Tensor]
        if sigma:
            head = GaussianHead.draw(mean, sigma, samples, seeded(seed), basis).logits
        else:
            rate = self._description.dropout or self._settings.dropout
            head = mean.with_dropout(rate, samples, seeded(seed), basis).likely_logits

        def sample(items: pd.DataFrame) -> Samples:
            texts = items["text"].tolist()
            encoded = self._encoder.encode(texts)
            if self._settings.pure and transformer:
                seeds = [derive_seed(seed, "pure", t) for t in range(samples)]
                passes = enumerate(transformer.sample(texts, self._settings.bayes, seeds))
                each = [head(expansion(Encoded(v, encoded.counts)))[:, t].clone() for t, v in passes]
                logits = torch.stack(each, 1)
            else:
                logits = head(expansion(encoded))
            return self._samples(logits, lambda: self.logits(texts), lambda: self.features(texts))

        return sample

    def save(self, folder: Path) -> None:
        save_model(folder, self._description, self._weights.tensors() | labeled_tensors(self._labeled))

    @property
    def pretrained(self) -> list[str]:
        name = self._description.encoder.transformer
        return [name] if name else []
