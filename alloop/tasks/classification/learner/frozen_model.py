"""A trained classifier on frozen features: its predictions, its samples and its files."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor

from alloop.frames import Content
from alloop.hashing import derive_seed, digests
from alloop.models.base import Sampler, Samples
from alloop.models.device import current_device, seeded
from alloop.models.encoders.frozen import Encoded, EncoderSpec, FrozenEncoder
from alloop.models.encoders.paired import texts_of
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import Features, LinearHead
from alloop.models.linear.variational import GaussianHead
from alloop.models.saved import save_model
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import Classifier, FindLabeled, labeled_tensors

STORED_INFLUENCE = "echoes"  # its tensors' name in a saved model


class Description(BaseModel):
    kind: Literal["frozen"] = "frozen"
    encoder: EncoderSpec
    fingerprint: str
    values: list[str]
    labeled_classes: int
    dropout: float | None = None  # the rate that it was trained with. Ridge has none, and takes the setting
    positive: str | None = None  # the class whose column holds its log odds against all others
    threshold: float = 0.5  # the probability from which that class is predicted


@dataclass(frozen=True)
class SelfInfluence:
    """What self-training's guess for a pool item adds to that item's own logits.

    Left in, it would make the model surer of those items than of test items, and no more often right.
    """

    texts: Tensor  # hashes, in order
    logits: Tensor

    @classmethod
    def of(cls, texts: list[str], logits: Tensor) -> "SelfInfluence":
        hashes, order = _hashes(texts).sort()
        return cls(hashes, logits.cpu()[order])

    def __call__(self, texts: list[str]) -> Tensor:
        hashes = _hashes(texts)
        rows = torch.searchsorted(self.texts, hashes).clamp(max=len(self.texts) - 1)
        return self.logits[rows] * (self.texts[rows] == hashes)[:, None]


def _hashes(texts: list[str]) -> Tensor:
    # A copy with other spacing has the same features, and so the same influence.
    return torch.from_numpy((digests(" ".join(text.split()) for text in texts) >> 1).view("int64"))


@dataclass(frozen=True)
class Weights:
    expansion: Expansion
    supervised: LinearHead  # the one that is sampled: the model's own guesses must settle no doubt
    self_trained: LinearHead | None = None
    sigma: LinearHead | None = None  # under Bayes-by-Backprop
    influence: SelfInfluence | None = None

    def tensors(self) -> dict[str, Tensor]:
        parts = {STORED_INFLUENCE if name == "influence" else name: part for name, part in vars(self).items()}
        return {
            f"{name}.{field.name}": getattr(part, field.name)
            for name, part in parts.items()
            if part
            for field in fields(part)
        }

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "Weights":
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            part, _, field = name.partition(".")
            parts.setdefault(part, {})[field] = (
                tensor if part in ("expansion", STORED_INFLUENCE) else tensor.to(current_device())
            )
        expansion, influence = Expansion(**parts.pop("expansion")), parts.pop(STORED_INFLUENCE, None)
        heads = {name: LinearHead(**part) for name, part in parts.items()}
        return cls(expansion, **heads, influence=SelfInfluence(**influence) if influence else None)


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
        self.pretrained, self.pin = description.encoder.transformer, description.encoder.pin

    def logits(self, texts: list[str]) -> Tensor:
        head = self._weights.self_trained or self._weights.supervised
        logits = head.logits(self._weights.expansion(self._encoder.encode(texts)))
        return logits - self._weights.influence(texts).to(logits) if self._weights.influence else logits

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

        def sample(items: Content) -> Samples:
            texts = texts_of(items).tolist()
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

    def mean_logits(self) -> Callable[[Content], Tensor] | None:
        if self.positive or self._settings.pure:  # whose samples are not of this head's logits alone
            return None
        mean = self._weights.supervised
        expansion = self._weights.expansion.with_first(len(mean.dense))
        return lambda items: mean.logits(expansion(self._encoder.encode(texts_of(items).tolist())))

    def save(self, folder: Path) -> None:
        save_model(folder, self._description, self._weights.tensors() | labeled_tensors(self._labeled))
