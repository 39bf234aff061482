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

from alloop.frames import Content, among, places
from alloop.hashing import digest
from alloop.models.base import Labeled, Learner, Model, Resources
from alloop.models.device import current_device
from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.models.encoders.paired import SECOND, PairEncoder, texts_of
from alloop.models.encoders.pinning import Pins
from alloop.models.linear import ridge
from alloop.models.linear.dropout_fit import GUESS_LANDMARKS, DropoutFit
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.predicting import distilled, lone_ngrams, shared_ngrams
from alloop.models.linear.sources import Said, with_sources
from alloop.models.linear.variational import fit_posterior
from alloop.models.neural.training import seeding
from alloop.models.saved import changed_since_training, load_model
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import inverse_frequencies
from alloop.models.text.topics import topics
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import stored_labeled
from alloop.tasks.classification.learner.frozen_model import Description, FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import Picking, SelfInfluence, Weights
from alloop.tasks.classification.learner.positive_model import PositiveClassifier
from alloop.tasks.hints import name_hints

POOL_SAMPLE = 5000  # unlabeled texts that tell common n-grams from rare ones
GUESSED_ITEMS = 2000  # of those, the ones that self-training guesses labels for
FEWEST_GUESSED = 50
KEPT_LABELED = 5000  # for the strategies that compare an item with the labelled ones


class FrozenLearner(Learner):
    def __init__(self, settings: ModelSettings, resources: Resources, classes: Mapping[str, str]) -> None:
        self._settings, self._resources, self._classes = settings, resources, classes
        self._encoders: dict[EncoderSpec, FrozenEncoder] = {}
        self._pins = Pins(resources)

    @cached_property
    def _spec(self) -> EncoderSpec:
        spec = EncoderSpec.of(self._settings)
        pin = spec.transformer and self._pins.for_encoder(spec.transformer)
        return spec.model_copy(update={"pin": pin, "paired": SECOND in self.content_columns})

    def _encoder(self, spec: EncoderSpec | None = None) -> FrozenEncoder:
        spec = spec or self._spec
        if spec not in self._encoders:
            self._encoders[spec] = (PairEncoder if spec.paired else FrozenEncoder)(
                spec, self._resources.project, self._resources.cache
            )
        return self._encoders[spec]

    @cached_property
    def _pool_sample(self) -> Content:
        return self._resources.pool_sample(POOL_SAMPLE)

    @cached_property
    def _idf(self) -> NDArray[np.float32] | None:
        if not self._encoder().spec.ngrams:
            return None
        counts = self._encoder().count_ngrams(texts_of(self._pool_sample).tolist())
        return inverse_frequencies(counts, SEVERAL)

    @property
    def _trained_dropout(self) -> float | None:
        return self._settings.dropout if self._settings.head == "dropout" else None

    @property
    def recipe(self) -> str:
        method = self._trained_dropout or self._settings.bayes
        return digest(
            method, self._encoder().fingerprint, self._spec.pin, self._classes, *self._pool_sample["key"]
        )

    def fit(self, items: Content, values: Sequence[str], seed: int) -> Model:
        order = np.random.default_rng(seed).permutation(len(items))
        hints = {} if self._spec.paired else name_hints(self._classes)  # a name is no example of two texts
        texts = [*hints.values(), *texts_of(items).iloc[order]]
        classes, targets = np.unique([*hints, *np.array(values)[order]], return_inverse=True)
        backprop = self._settings.bayes == "backprop"
        weighing = self._resources.suggestions is not None and self.weighs_suggestions(len(items))
        guessed, at_random = self._unlabeled(texts, weighing)
        unlabeled = [] if backprop or len(texts) > ridge.EXACT_ROWS else texts_of(guessed).tolist()

        encoder = self._encoder()
        encoded = encoder.encode(texts + unlabeled)
        dropout = self._trained_dropout
        from_pool = len(unlabeled[:GUESS_LANDMARKS] if dropout else unlabeled)
        expansion = Expansion.fit(encoded, self._idf, min(len(texts), ridge.EXACT_ROWS) + from_pool)
        features, wanted = expansion(encoded), torch.from_numpy(targets).to(current_device())
        problem = (features, wanted, len(classes), len(hints))
        solver = DropoutFit(*problem, dropout, seed) if dropout else ridge.Ridge(*problem)
        rows = slice(len(hints), min(len(texts), len(hints) + KEPT_LABELED))
        vectors, sparse = None if encoded.vectors is None else encoded.vectors[rows], features.sparse[rows]
        fitted = head = solver.supervised()
        sigma, own = None, None
        if backprop:
            with seeding(seed):
                head, sigma = fit_posterior(features, wanted, head, expansion.whitening())
            fitted = head
        elif unlabeled:  # whose landmarks have no weight in the supervised head
            lone = lone_ngrams(features.sparse, len(hints), len(texts))
            if weighing and isinstance(solver, ridge.Ridge):
                logits = torch.cat([solver.left_out()[len(hints) :], head.logits(features)[len(texts) :]])
                sources = self._sources([*items["key"].iloc[order], *guessed["key"]], classes.tolist())
                logits = with_sources(
                    logits.cpu(), wanted[len(hints) :].cpu(), sources, len(items) + at_random
                )
                fitted, own = solver.self_trained(head, lone, logits.to(current_device()))
            else:
                fitted, own = solver.self_trained(head, lone)
            head = replace(head, dense=head.dense[: len(texts)])
            features = replace(features, sparse=features.sparse - lone)
        kept = shared_ngrams(features.sparse, len(hints))
        predicting, exported, fair = distilled(fitted, expansion, encoded.vectors, features, len(hints), kept)
        influence = None
        if own is not None:
            exported, fair = exported[len(texts) :], fair[len(texts) :]
            fair[: len(own)] -= own
            influence = SelfInfluence.of(unlabeled, exported - _with_answers_of(exported, fair))
        weights = Weights(predicting, influence, Picking(expansion.with_first(len(head.dense)), head, sigma))
        description = Description(
            encoder=encoder.spec,
            fingerprint=encoder.fingerprint,
            values=classes.tolist(),
            labeled_classes=len(set(values)),
            dropout=dropout,
        )

        def labeled() -> Labeled:  # only when asked, since a curve's many fits never are
            return Labeled(expansion.compact(vectors, sparse), torch.from_numpy(targets[rows]))

        return FrozenClassifier(encoder, weights, description, self._settings, labeled)

    def weighs_suggestions(self, labels: int) -> bool:
        by_ridge = self._settings.bayes == "dropout" and not self._trained_dropout
        return by_ridge and labels + len(self._classes) <= ridge.EXACT_ROWS

    def _unlabeled(self, labeled: list[str], suggested: bool) -> tuple[Content, int]:
        """The items to guess labels for, and how many of them come first as a random sample."""
        pool = self._pool_sample
        items = pool[~among(texts_of(pool), labeled)].head(GUESSED_ITEMS)
        at_random = len(items)
        if suggested:
            more = self._resources.suggested_sample(POOL_SAMPLE)
            more = more[~among(texts_of(more), labeled) & ~among(more["key"], items["key"])]
            items = pd.concat([items, more.head(GUESSED_ITEMS)])
        return (items if len(items) >= FEWEST_GUESSED else items[:0]), at_random

    def _sources(self, keys: list[str], classes: list[str]) -> list[Said]:
        assert self._resources.suggestions is not None
        sources = []
        for _, own in self._resources.suggestions.groupby("source"):
            own = own.set_index("key").reindex(keys)
            sureness = (own["confidence"].rank(pct=True) - 0.5).fillna(0)
            columns = torch.tensor(places(own["value"], classes), dtype=torch.int64)
            sources.append(Said(columns, torch.tensor(sureness.to_numpy(), dtype=torch.float32)))
        return sources

    def load(self, folder: Path) -> Model:
        description, tensors = load_model(folder, Description)
        spec, stored = description.encoder, description.fingerprint
        if spec.pin is None:
            pin = self._pins.searched(spec.transformer, lambda each: spec.plain_fingerprint(each) == stored)
            description.encoder = spec.model_copy(update={"pin": pin})
        encoder = self._encoder(description.encoder)
        if encoder.fingerprint != stored:
            raise changed_since_training(f"The encoder {description.encoder.transformer!r}")
        labeled = stored_labeled(tensors, folder)
        kind = PositiveClassifier if description.positive else FrozenClassifier
        return kind(encoder, Weights.of(tensors), description, self._settings, labeled)

    def embed(self, items: Content) -> Tensor:
        texts, encoder = texts_of(items).tolist(), self._encoder()
        views = []
        if encoder.transformer:
            vectors = (
                encoder.encode(texts).vectors if self._spec.paired else encoder.transformer.encode(texts)
            )
            assert vectors is not None
            views.append(normalize(vectors - vectors.mean(0)))  # some encoders put all texts in a narrow cone
        if encoder.spec.ngrams:
            views.append(topics(encoder.count_ngrams(texts)))
        return normalize(torch.hstack(views))

    def notes(self) -> list[str]:
        return [note for encoder in self._encoders.values() for note in encoder.notes()]


def _with_answers_of(exported: Tensor, fair: Tensor) -> Tensor:
    """The `fair` logits, with the class that an exported model would give raised to a tie that it wins.

    So the project and its export give every item the same class, and the project says how unsure that is.
    """
    return fair.scatter(1, exported.argmax(1, keepdim=True), fair.amax(1, keepdim=True) + 1e-3)
