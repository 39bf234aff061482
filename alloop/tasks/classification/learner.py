"""The default classifier: a frozen encoder under a linear head with dropout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import regex
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import normalize

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.models import ridge
from alloop.models.base import Learner, Model, Sampler, Samples
from alloop.models.device import best_device, seeded
from alloop.models.expansion import Expansion
from alloop.models.frozen import Encoded, EncoderSpec, FrozenEncoder
from alloop.models.head import LinearHead
from alloop.models.ngrams import inverse_frequencies, topics
from alloop.models.saved import load_model, save_model
from alloop.settings import ModelSettings
from alloop.tasks.base import Surroundings

POOL_SAMPLE = 5000  # unlabeled texts that tell common n-grams from rare ones
GUESSED_ITEMS = 2000  # of those, the ones that self-training guesses labels for
FEWEST_GUESSED = 50
CHUNK_PROBABILITIES = 2**24


class _Description(BaseModel):
    encoder: EncoderSpec
    fingerprint: str
    values: list[str]
    labelled_classes: int


class FrozenClassifier(Model):
    """Predicts with `head`, but samples `supervised`: the model's own guesses must settle no doubt."""

    def __init__(
        self,
        encoder: FrozenEncoder,
        expansion: Expansion,
        head: LinearHead,
        supervised: LinearHead,
        description: _Description,
        settings: ModelSettings,
    ) -> None:
        self.encoder, self.expansion, self.head, self.supervised = encoder, expansion, head, supervised
        self._description, self._settings = description, settings
        self.values, self.can_pick = description.values, description.labelled_classes > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (settings.samples * len(self.values)), 1, 2048))

    def _encode(self, items: pd.DataFrame) -> Encoded:
        return self.encoder.encode(items["text"].tolist())

    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        probs = self.head.logits(self.expansion(self._encode(items))).double().softmax(1).cpu()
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
        expansion = self.expansion.with_first(len(self.supervised.dense))
        head = self.supervised.with_dropout(
            self._settings.dropout, samples, seeded(seed), expansion.whitening()
        )

        def sample(items: pd.DataFrame) -> Samples:
            probs = head.logits(expansion(self._encode(items))).softmax(2)
            predicted = probs.mean(1).argmax(1)
            return Samples(probs, probs.take_along_dim(predicted[:, None, None], 2))

        return sample

    def save(self, folder: Path) -> None:
        parts = {"expansion": self.expansion, "head": self.head}
        if self.supervised is not self.head:
            parts["supervised"] = self.supervised
        tensors = {
            f"{name}.{field}": tensor for name, part in parts.items() for field, tensor in vars(part).items()
        }
        save_model(folder, self._description, tensors)


class FrozenLearner(Learner):
    def __init__(
        self, settings: ModelSettings, surroundings: Surroundings, classes: Mapping[str, str]
    ) -> None:
        self._settings, self._surroundings, self._classes = settings, surroundings, classes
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
        return inverse_frequencies(self._encoder().count_ngrams(self._pool_sample["text"].tolist()))

    @property
    def recipe(self) -> str:
        return digest("ridge", self._encoder().fingerprint, self._classes, *self._pool_sample["key"])

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Model:
        order = np.random.default_rng(seed).permutation(len(items))
        # A class's name is one more example of it, and the only one until a label comes.
        hints = {value: words for value, name in self._classes.items() if (words := _as_words(name))}
        texts = [*hints.values(), *items["text"].iloc[order]]
        classes, targets = np.unique([*hints, *np.array(values)[order]], return_inverse=True)
        unlabeled = self._unlabeled(texts) if len(texts) <= ridge.EXACT_ROWS else []

        encoder = self._encoder()
        encoded = encoder.encode(texts + unlabeled)
        expansion = Expansion.fit(encoded, self._idf, ridge.EXACT_ROWS + len(unlabeled))
        solver = ridge.Ridge(
            expansion(encoded), torch.from_numpy(targets).to(best_device()), len(classes), len(hints)
        )
        head = supervised = solver.supervised()
        if unlabeled:
            head = solver.self_trained(supervised)
            supervised = replace(supervised, dense=supervised.dense[: len(texts)])  # the rest are zeros
        description = _Description(
            encoder=encoder.spec,
            fingerprint=encoder.fingerprint,
            values=classes.tolist(),
            labelled_classes=len(set(values)),
        )
        return FrozenClassifier(encoder, expansion, head, supervised, description, self._settings)

    def _unlabeled(self, labelled: list[str]) -> list[str]:
        pool = self._pool_sample["text"]
        texts = pool[~pool.isin(labelled)].head(GUESSED_ITEMS).tolist()
        return texts if len(texts) >= FEWEST_GUESSED else []

    def load(self, folder: Path) -> Model:
        description, tensors = load_model(folder, _Description)
        encoder = self._encoder(description.encoder)
        if encoder.fingerprint != description.fingerprint:
            raise AlloopError(
                f"The encoder {description.encoder.transformer!r} has changed since the model was trained. "
                "Run `alloop retrain`."
            )
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            part, _, field = name.partition(".")
            parts.setdefault(part, {})[field] = tensor if part == "expansion" else tensor.to(best_device())
        head = LinearHead(**parts["head"])
        supervised = LinearHead(**parts["supervised"]) if "supervised" in parts else head
        return FrozenClassifier(
            encoder, Expansion(**parts["expansion"]), head, supervised, description, self._settings
        )

    def embed(self, items: pd.DataFrame) -> Tensor:
        texts, encoder = items["text"].tolist(), self._encoder()
        if encoder.transformer:
            vectors = encoder.transformer.encode(texts)
        else:
            vectors = torch.from_numpy(topics(encoder.count_ngrams(texts)))
        return normalize(vectors - vectors.mean(0))

    def notes(self) -> list[str]:
        return [note for encoder in self._encoders.values() for note in encoder.notes()]


def _as_words(name: str) -> str:
    """`card_arrival` or `cardArrival` as words. A code such as `3` or `B` says nothing, and gives none."""
    words = regex.sub(r"[_./\-]+|(?<=\p{Ll})(?=\p{Lu})", " ", name).strip()
    return words if regex.search(r"\p{L}{2}|\p{Han}", words) else ""
