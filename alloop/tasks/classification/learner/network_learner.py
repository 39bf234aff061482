"""Trains and loads the classifiers whose encoder trains together with the head."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from alloop.errors import AlloopError
from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Evidence, Labeled, Resources
from alloop.models.device import current_device, seeding
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.paired import SECOND, texts_of
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.neural.description import Sampling
from alloop.models.neural.learner import NetworkLearner
from alloop.models.neural.training import train, validation_split
from alloop.models.neural.weights import restore, trainable
from alloop.models.saved import damaged
from alloop.models.text.ngrams import count_ngrams
from alloop.models.text.topics import topics
from alloop.progress import progress
from alloop.settings import Settings
from alloop.tasks.classification.learner.classifier import stored_labeled
from alloop.tasks.classification.learner.contrastive import tune_contrastively
from alloop.tasks.classification.learner.features import TextEncoder, open_text_encoder
from alloop.tasks.classification.learner.network import ClassNetwork, Example
from alloop.tasks.classification.learner.network_model import ClassifierDescription, NetworkClassifier
from alloop.tasks.classification.learner.recipes import choose_recipe
from alloop.tasks.hints import name_hints

KEPT_LABELED = 25_000  # how many labelled items are kept for the strategies that compare an item with them


class ClassNetworkLearner(NetworkLearner[TextEncoder]):
    def __init__(self, settings: Settings, resources: Resources, classes: Mapping[str, str]) -> None:
        wanted = EncoderSpec.of(settings.model, DEFAULT_TRANSFORMER)
        encoders = OpenEncoders(resources, open_text_encoder, settings.model.cache_gb)
        super().__init__(settings, resources, wanted, encoders)
        self._classes, self._sampling = classes, Sampling.of(settings.model)

    @property
    def recipe(self) -> str:
        recipe = choose_recipe(self.encoder.recipe(), self.settings.training, sys.maxsize)
        return digest(self.encoder.spec, self._sampling, recipe, self.settings.training, self._classes)

    def _fresh(self, encoder: TextEncoder, description: ClassifierDescription) -> ClassNetwork:
        features = encoder.features(description.vocabulary)
        return ClassNetwork(features, len(description.values), description.sampling).to(current_device())

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> NetworkClassifier:
        encoder, hints = self.encoder, name_hints(self._classes) if SECOND not in items else {}
        order = np.random.default_rng(seed).permutation(len(items))
        texts = [*texts_of(items).iloc[order], *hints.values()]
        if not texts:
            raise AlloopError("There are no training labels yet. Pick a first batch with `alloop acquire`.")
        classes, targets = np.unique([*np.array(values)[order], *hints], return_inverse=True)
        held = np.zeros(len(texts), bool)
        held[: len(items)] = validation_split(texts[: len(items)], seed)
        held[np.unique(targets, return_index=True)[1]] = False  # Each class keeps a label to train on.

        with progress("Reading the labelled texts"):
            vocabulary = encoder.vocabulary([texts[row] for row in np.flatnonzero(~held)])
            read = encoder.reader(vocabulary)
            examples = list(map(Example, read(texts), targets.tolist()))
        description = ClassifierDescription(
            encoder=encoder.spec,
            sampling=self._sampling,
            values=classes.tolist(),
            labeled_classes=len(set(values)),
            vocabulary=vocabulary,
        )
        with seeding(seed):
            network = self._fresh(encoder, description)
            training, validation = ([examples[row] for row in np.flatnonzero(part)] for part in (~held, held))
            recipe = choose_recipe(encoder.recipe(), self.settings.training, len(training))
            if self.settings.training.contrastive:
                tune_contrastively(network, training, validation, recipe)
            else:
                losses = partial(network.losses, settings=self.settings.training)
                train(network, network.head, losses, training, validation, recipe, Example.tokens)
        kept = examples[: min(len(items), KEPT_LABELED)] or examples  # With no labels, the hints are kept.

        @torch.no_grad()
        def labeled() -> Labeled:  # This is lazy, because the many fits for a curve never need it.
            with progress("Keeping the labelled items' features"):
                features = network.features([example.document for example in kept])
            return Labeled(features.cpu(), torch.tensor([example.target for example in kept]))

        return NetworkClassifier(network, read, description, self.settings.model.samples, labeled)

    def load(self, folder: Path) -> NetworkClassifier:
        description, tensors, encoder = self.encoders.load(folder, ClassifierDescription)
        labeled = stored_labeled(tensors, folder)
        try:
            with seeding(0):
                network = self._fresh(encoder, description)
        except IndexError:  # The saved vocabulary names a row that the word vectors lack.
            raise damaged(folder) from None
        restore(trainable(network), tensors, folder)
        read = encoder.reader(description.vocabulary)
        return NetworkClassifier(network, read, description, self.settings.model.samples, labeled)

    def embed(self, items: Content) -> Tensor:
        """Embed the texts by their n-grams, which needs no trained network."""
        return topics(count_ngrams(texts_of(items).tolist()))
