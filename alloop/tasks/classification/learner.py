"""The default classifier: a frozen encoder under a linear head with dropout."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import normalize

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.models.base import Learner, Model, Sampler, Samples
from alloop.models.device import best_device, seeded
from alloop.models.expansion import Expansion
from alloop.models.frozen import EncoderSpec, FrozenEncoder
from alloop.models.head import Features, LinearHead
from alloop.models.ngrams import count_ngrams, inverse_frequencies, topics
from alloop.models.ridge import fit_ridge
from alloop.models.saved import load_model, save_model
from alloop.settings import ModelSettings
from alloop.tasks.base import Surroundings

POOL_SAMPLE = 5000  # unlabeled texts that tell common n-grams from rare ones
CHUNK_PROBABILITIES = 2**24


class _Description(BaseModel):
    encoder: EncoderSpec
    fingerprint: str
    values: list[str]


class FrozenClassifier(Model):
    def __init__(
        self,
        encoder: FrozenEncoder,
        expansion: Expansion,
        head: LinearHead,
        values: list[str],
        settings: ModelSettings,
    ) -> None:
        self.encoder, self.expansion, self.head, self.values = encoder, expansion, head, values
        self._dropout = settings.dropout
        self.can_pick = len(values) > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (settings.samples * len(values)), 1, 2048))

    def features(self, items: pd.DataFrame) -> Features:
        return self.expansion(self.encoder.encode(items["text"].tolist()))

    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        probs = self.head.logits(self.features(items)).double().softmax(1).cpu()
        if not self.can_pick:
            probs = probs.expand(-1, 2) / 2  # one class seen says nothing about the others
        top, best = probs.sort(dim=1, descending=True, stable=True)
        columns = {
            "value": np.array(self.values)[best[:, 0].numpy()],
            "confidence": top[:, 0].numpy(),
            "uncertainty": (top[:, 1:].sum(1) + top[:, 1]).numpy(),  # 1 - margin, without cancellation
        }
        return pd.DataFrame(columns, index=items.index)

    def sampler(self, samples: int, seed: int) -> Sampler:
        head = self.head.with_dropout(self._dropout, samples, seeded(seed), self.expansion.whitening)

        def sample(items: pd.DataFrame) -> Samples:
            probs = head.logits(self.features(items)).softmax(2)
            predicted = probs.mean(1).argmax(1)
            return Samples(probs, probs.take_along_dim(predicted[:, None, None], 2))

        return sample

    def save(self, folder: Path) -> None:
        description = _Description(
            encoder=self.encoder.spec, fingerprint=self.encoder.fingerprint, values=self.values
        )
        expansion = {name: getattr(self.expansion, name) for name in Expansion.__dataclass_fields__}
        save_model(folder, description, expansion | vars(self.head))


class FrozenLearner(Learner):
    def __init__(self, settings: ModelSettings, surroundings: Surroundings) -> None:
        self._settings, self._surroundings = settings, surroundings
        self._encoders: dict[EncoderSpec, FrozenEncoder] = {}

    def _encoder(self, spec: EncoderSpec | None = None) -> FrozenEncoder:
        spec = spec or EncoderSpec.of(self._settings)
        if spec not in self._encoders:
            self._encoders[spec] = FrozenEncoder(spec, self._surroundings.project, self._surroundings.cache)
        return self._encoders[spec]

    @cached_property
    def _pool_sample(self) -> pd.DataFrame:
        return self._surroundings.pool_sample(POOL_SAMPLE)

    @cached_property
    def _idf(self) -> NDArray[np.float32] | None:
        if not self._encoder().spec.ngrams:
            return None
        return inverse_frequencies(count_ngrams(self._pool_sample["text"].tolist()))

    @property
    def recipe(self) -> str:
        return digest("ridge", self._encoder().fingerprint, *self._pool_sample["key"])

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Model:
        order = np.random.default_rng(seed).permutation(len(items))
        seen, targets = np.unique(np.array(values)[order], return_inverse=True)
        encoded = self._encoder().encode(items["text"].iloc[order].tolist())
        expansion = Expansion.fit(encoded, self._idf)
        head = fit_ridge(
            expansion(encoded),
            expansion.metric() if 0 < len(expansion.landmarks) < len(items) else None,
            torch.from_numpy(targets).to(best_device()),
            len(seen),
        )
        return FrozenClassifier(self._encoder(), expansion, head, seen.tolist(), self._settings)

    def load(self, folder: Path) -> Model:
        description, tensors = load_model(folder, _Description)
        encoder = self._encoder(description.encoder)
        if encoder.fingerprint != description.fingerprint:
            raise AlloopError(
                f"The encoder {description.encoder.transformer!r} has changed since the model was trained. "
                "Run `alloop retrain`."
            )
        head = LinearHead(*(tensors.pop(name).to(best_device()) for name in LinearHead.__dataclass_fields__))
        return FrozenClassifier(encoder, Expansion(**tensors), head, description.values, self._settings)

    def embed(self, items: pd.DataFrame) -> Tensor:
        texts, transformer = items["text"].tolist(), self._encoder().transformer
        vectors = transformer.encode(texts) if transformer else torch.from_numpy(topics(texts))
        return normalize(vectors - vectors.mean(0))

    def notes(self) -> list[str]:
        return [note for encoder in self._encoders.values() for note in encoder.notes()]
