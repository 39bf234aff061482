"""Trains the classifiers whose encoder trains together with the head."""

import sys
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import torch

from alloop.errors import AlloopError
from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Evidence, Labeled
from alloop.models.device import seeding
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.encoders.paired import SECOND, texts_of
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.neural.description import Sampling
from alloop.models.neural.training import train, validation_split
from alloop.progress import progress
from alloop.tasks.classification.learner.base import ClassLearner
from alloop.tasks.classification.learner.contrastive import tune_contrastively
from alloop.tasks.classification.learner.features import TextEncoder, TunedTransformer
from alloop.tasks.classification.learner.network import Example
from alloop.tasks.classification.learner.network_model import ClassifierDescription, NetworkClassifier
from alloop.tasks.classification.learner.recipes import choose_recipe
from alloop.tasks.combinations import CLASSIFIER_TRAINING, refuse
from alloop.tasks.hints import name_hints

KEPT_LABELED = 25_000  # how many labelled items are kept for the strategies that compare an item with them
# A training step keeps the activations of all that it reads, so these networks cannot read any length.
USUAL_WINDOWS = 2


class ClassNetworkLearner(ClassLearner):
    @cached_property
    def encoder(self) -> TextEncoder:
        refuse(CLASSIFIER_TRAINING, self.settings, AlloopError)
        wanted = EncoderSpec.of(self.settings.model, DEFAULT_TRANSFORMER)
        limited = wanted.changed(max_windows=wanted.max_windows or USUAL_WINDOWS)
        return self.encoders.latest(TunedTransformer, limited)

    @property
    def recipe(self) -> str:
        training, sampling = self.settings.training, Sampling.of(self.settings.model)
        recipe = choose_recipe(self.encoder.recipe(), training, sys.maxsize)
        return digest(self.encoder.spec, sampling, recipe, training, self.classes)

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> NetworkClassifier:
        encoder, hints = self.encoder, name_hints(self.classes) if SECOND not in items else {}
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
            examples = list(map(Example, encoder.reader(vocabulary)(texts), targets.tolist()))
        description = ClassifierDescription(
            encoder=encoder.spec,
            sampling=Sampling.of(self.settings.model),
            values=classes.tolist(),
            labeled_classes=len(set(values)),
            vocabulary=vocabulary,
        )
        with seeding(seed):
            model = NetworkClassifier(encoder, description, self.settings.model)
            network = model.network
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

        model.find_labeled = labeled
        return model
