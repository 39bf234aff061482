"""Trains the networks over a text's words."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Evidence
from alloop.models.device import seeding
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.learner import EncoderLearner
from alloop.models.neural.description import Sampling
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.training import train
from alloop.models.neural.word_model import WordDescription, WordModel
from alloop.models.neural.word_states import WordReader


class WordLearner(EncoderLearner):
    model_class: ClassVar[type[WordModel[Any]]]
    default_encoder: ClassVar[str]
    usual_recipe: ClassVar[Recipe]

    @cached_property
    def encoder(self) -> WordReader:
        wanted = EncoderSpec.of(self.settings.model, self.default_encoder)
        return self.encoders.latest(WordReader, wanted, tokens_only=True)

    @property
    def recipe(self) -> str:
        sampling = Sampling.of(self.settings.model)
        return digest(self.encoder.spec, sampling, self.usual_recipe, self.settings.training, self.classes)

    def description(self) -> WordDescription:
        """Describe a model that is about to be trained."""
        sampling = Sampling.of(self.settings.model)
        return WordDescription(encoder=self.encoder.spec, sampling=sampling, classes=[*self.classes])

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> WordModel[Any]:
        reader, recipe = self.encoder, self.usual_recipe.changed(self.settings.training)
        texts = reader.remember(items["text"].tolist())
        with seeding(seed):
            model = self.model_class(reader, self.description(), self.settings.model)
            network = model.network
            examples = [*zip(texts, map(model.target, texts, values), strict=True)]
            network.learn_only_shared(texts, self.classes.values())
            network.adapt(examples)
            # Every part but the pretrained layers is trained from scratch, and so learns at the head's rate.
            new = nn.ModuleList(part for part in network.children() if part is not network.top)
            train(network, new, network.losses, examples, [], recipe, lambda example: len(example[0]))
        return model

    def load(self, folder: Path) -> WordModel[Any]:
        return self.model_class.load(folder, self.encoders, self.settings.model)
