"""Trains the default classifier: a frozen encoder under a Bayesian linear head."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from alloop.errors import AlloopError
from alloop.frames import among
from alloop.hashing import digest
from alloop.models import ridge
from alloop.models.base import Labeled, Learner, Model
from alloop.models.device import current_device
from alloop.models.dropout_fit import GUESS_LANDMARKS, DropoutFit
from alloop.models.expansion import Expansion
from alloop.models.frozen import EncoderSpec, FrozenEncoder
from alloop.models.ngrams import inverse_frequencies
from alloop.models.saved import load_model
from alloop.models.topics import topics
from alloop.models.training import seeding
from alloop.models.variational import fit_posterior
from alloop.settings import ModelSettings
from alloop.tasks.base import Surroundings
from alloop.tasks.classification.hints import name_hints
from alloop.tasks.classification.labeled import stored_labeled
from alloop.tasks.classification.model import Description, Echoes, FrozenClassifier, Weights

POOL_SAMPLE = 5000  # unlabeled texts that tell common n-grams from rare ones
GUESSED_ITEMS = 2000  # of those, the ones that self-training guesses labels for
FEWEST_GUESSED = 50
KEPT_LABELED = 5000  # for the strategies that compare an item with the labelled ones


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
    def _trained_dropout(self) -> float | None:
        return self._settings.dropout if self._settings.head == "dropout" else None

    @property
    def recipe(self) -> str:
        method = self._trained_dropout or self._settings.bayes
        return digest(method, self._encoder().fingerprint, self._classes, *self._pool_sample["key"])

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Model:
        order = np.random.default_rng(seed).permutation(len(items))
        hints = name_hints(self._classes)
        texts = [*hints.values(), *items["text"].iloc[order]]
        classes, targets = np.unique([*hints, *np.array(values)[order]], return_inverse=True)
        backprop = self._settings.bayes == "backprop"
        unlabeled = [] if backprop or len(texts) > ridge.EXACT_ROWS else self._unlabeled(texts)

        encoder = self._encoder()
        encoded = encoder.encode(texts + unlabeled)
        dropout = self._trained_dropout
        from_pool = len(unlabeled[:GUESS_LANDMARKS] if dropout else unlabeled)
        expansion = Expansion.fit(encoded, self._idf, min(len(texts), ridge.EXACT_ROWS) + from_pool)
        features, wanted = expansion(encoded), torch.from_numpy(targets).to(current_device())
        problem = (features, wanted, len(classes), len(hints))
        solver = DropoutFit(*problem, dropout, seed) if dropout else ridge.Ridge(*problem)
        head = solver.supervised()
        weights = Weights(expansion, head)
        if backprop:
            with seeding(seed):
                mean, sigma = fit_posterior(features, wanted, head, expansion.whitening())
            weights = Weights(expansion, mean, sigma=sigma)
        elif unlabeled:  # whose landmarks have no weight in the supervised head
            self_trained, own = solver.self_trained(head)
            echoes = Echoes.of(unlabeled[: len(own)], own)
            weights = Weights(
                expansion, replace(head, dense=head.dense[: len(texts)]), self_trained, echoes=echoes
            )
        description = Description(
            encoder=encoder.spec,
            fingerprint=encoder.fingerprint,
            values=classes.tolist(),
            labeled_classes=len(set(values)),
            dropout=dropout,
        )
        rows = slice(len(hints), min(len(texts), len(hints) + KEPT_LABELED))
        vectors = None if encoded.vectors is None else encoded.vectors[rows]
        sparse = features.sparse[rows]

        def labeled() -> Labeled:  # only when asked, since a curve's many fits never are
            return Labeled(expansion.compact(vectors, sparse), torch.from_numpy(targets[rows]))

        return FrozenClassifier(encoder, weights, description, self._settings, labeled)

    def _unlabeled(self, labeled: list[str]) -> list[str]:
        pool = self._pool_sample["text"]
        texts = pool[~among(pool, labeled)].head(GUESSED_ITEMS).tolist()
        return texts if len(texts) >= FEWEST_GUESSED else []

    def load(self, folder: Path) -> Model:
        description, tensors = load_model(folder, Description)
        encoder = self._encoder(description.encoder)
        if encoder.fingerprint != description.fingerprint:
            raise AlloopError(
                f"The encoder {description.encoder.transformer!r} has changed since the model was trained. "
                "Run `alloop retrain`."
            )
        labeled = stored_labeled(tensors, folder)
        return FrozenClassifier(encoder, Weights.of(tensors), description, self._settings, labeled)

    def embed(self, items: pd.DataFrame) -> Tensor:
        texts, encoder = items["text"].tolist(), self._encoder()
        views = []
        if encoder.transformer:
            vectors = encoder.transformer.encode(texts)
            views.append(normalize(vectors - vectors.mean(0)))  # some encoders put all texts in a narrow cone
        if encoder.spec.ngrams:
            views.append(topics(encoder.count_ngrams(texts)))
        return normalize(torch.hstack(views))

    def notes(self) -> list[str]:
        return [note for encoder in self._encoders.values() for note in encoder.notes()]
