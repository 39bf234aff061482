"""Trains, saves and loads the classifiers whose feature component trains too."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.models.base import Labeled, Learner
from alloop.models.device import current_device
from alloop.models.ngrams import count_ngrams
from alloop.models.saved import damaged, load_model
from alloop.models.text_features import tokens_in
from alloop.models.token_cache import GIGABYTE, TokenCache
from alloop.models.topics import topics
from alloop.models.training import restore, seeding, train, trainable, validation_split
from alloop.progress import progress
from alloop.settings import Settings
from alloop.tasks.base import Surroundings
from alloop.tasks.classification.backbones import Backbone, TransformerBackbone, WordBackbone
from alloop.tasks.classification.design import ON_WORDS, Design, NetworkDescription, choose_recipe
from alloop.tasks.classification.hints import name_hints
from alloop.tasks.classification.labeled import stored_labeled
from alloop.tasks.classification.network import ClassNetwork, Example
from alloop.tasks.classification.network_model import NetworkClassifier

KEPT_LABELED = 25_000  # for the strategies that compare an item with the labelled ones


class NetworkLearner(Learner):
    def __init__(self, settings: Settings, surroundings: Surroundings, classes: Mapping[str, str]) -> None:
        self._settings, self._project, self._classes = settings, surroundings.project, classes
        self._design = Design.of(settings.model)
        self._cache = TokenCache(surroundings.cache, int(settings.model.cache_gb * GIGABYTE))
        self._backbones: dict[Design, Backbone] = {}

    def _backbone(self, design: Design) -> Backbone:
        if design not in self._backbones:
            self._backbones[design] = (
                WordBackbone(design, self._project)
                if design.encoder in ON_WORDS
                else TransformerBackbone(design, self._project, self._cache)
            )
        return self._backbones[design]

    @property
    def recipe(self) -> str:
        backbone = self._backbone(self._design)
        return digest(
            self._design, backbone.fingerprint, backbone.recipe, self._settings.training, self._classes
        )

    def _fresh(self, backbone: Backbone, description: NetworkDescription) -> ClassNetwork:
        features = backbone.features(description.vocabulary)
        return ClassNetwork(features, len(description.values), description.design).to(current_device())

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> NetworkClassifier:
        backbone, hints = self._backbone(self._design), name_hints(self._classes)
        order = np.random.default_rng(seed).permutation(len(items))
        texts = [*items["text"].iloc[order], *hints.values()]
        if not texts:
            raise AlloopError("There are no training labels yet. Pick a first batch with `alloop acquire`.")
        classes, targets = np.unique([*np.array(values)[order], *hints], return_inverse=True)
        held = np.zeros(len(texts), bool)
        held[: len(items)] = validation_split(texts[: len(items)], seed)
        held[np.unique(targets, return_index=True)[1]] = False  # a rare class keeps a label to train on

        with progress("Reading the labelled texts"):
            vocabulary = backbone.vocabulary([texts[row] for row in np.flatnonzero(~held)])
            read = backbone.reader(vocabulary)
            examples = list(map(Example, read(texts), targets.tolist()))
        description = NetworkDescription(
            design=backbone.design,
            fingerprint=backbone.fingerprint,
            values=classes.tolist(),
            labeled_classes=len(set(values)),
            vocabulary=vocabulary,
        )
        with seeding(seed):
            network = self._fresh(backbone, description)
            train(
                network,
                network.head,
                partial(network.losses, settings=self._settings.training),
                training=[examples[row] for row in np.flatnonzero(~held)],
                validation=[examples[row] for row in np.flatnonzero(held)],
                recipe=choose_recipe(backbone.recipe, self._settings.training, int((~held).sum())),
                length=lambda example: tokens_in(example.document),
            )
        kept = examples[: min(len(items), KEPT_LABELED)] or examples  # with no label, the classes' names

        @torch.no_grad()
        def labeled() -> Labeled:  # only when asked, since a curve's many fits never are
            with progress("Keeping the labelled items' features"):
                features = network.features([example.document for example in kept])
            return Labeled(features.cpu(), torch.tensor([example.target for example in kept]))

        return NetworkClassifier(network, read, description, self._settings.model.samples, labeled)

    def load(self, folder: Path) -> NetworkClassifier:
        description, tensors = load_model(folder, NetworkDescription)
        backbone = self._backbone(description.design)
        if backbone.fingerprint != description.fingerprint:
            raise AlloopError(
                f"{description.design.pretrained!r} has changed since the model was trained. "
                "Run `alloop retrain`."
            )
        labeled = stored_labeled(tensors, folder)
        try:
            with seeding(0):
                network = self._fresh(backbone, description)
        except IndexError:  # a tuned row that the table lacks
            raise damaged(folder) from None
        restore(trainable(network), tensors, folder)
        read = backbone.reader(description.vocabulary)
        return NetworkClassifier(network, read, description, self._settings.model.samples, labeled)

    def embed(self, items: pd.DataFrame) -> Tensor:
        """By wording, which needs no trained network."""
        return topics(count_ngrams(items["text"].tolist()))

    def notes(self) -> list[str]:
        return [note for each in self._backbones.values() for note in each.notes()] + self._cache.notes()
