"""Trains the networks over a text's words."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Evidence, Resources
from alloop.models.device import current_device, seeding
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.neural.description import Sampling
from alloop.models.neural.learner import NetworkLearner
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.training import train
from alloop.models.neural.word_model import WordDescription, WordLoader, WordModel
from alloop.models.neural.word_states import WordReader
from alloop.models.text.ngrams import count_ngrams
from alloop.models.text.topics import topics
from alloop.settings import Settings


class WordLearner(NetworkLearner[WordReader]):
    tokens_only = True
    model_class: ClassVar[type[WordModel[Any]]]
    default_encoder: ClassVar[str]
    usual_recipe: ClassVar[Recipe]

    def __init__(self, settings: Settings, resources: Resources, classes: Mapping[str, str]) -> None:
        self._loader = WordLoader(settings, resources, self.model_class)
        wanted = EncoderSpec.of(settings.model, self.default_encoder)
        super().__init__(settings, resources, wanted, self._loader.encoders)
        self.classes, self._sampling = classes, Sampling.of(settings.model)

    @property
    def recipe(self) -> str:
        return digest(
            self.encoder.spec, self._sampling, self.usual_recipe, self.settings.training, self.classes
        )

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> WordModel[Any]:
        reader, recipe = self.encoder, self.usual_recipe.changed(self.settings.training)
        description = WordDescription(encoder=reader.spec, sampling=self._sampling, classes=[*self.classes])
        texts = reader.remember(items["text"].tolist())
        with seeding(seed):
            model = self.model_class(reader, description)
            network = model.network.to(current_device())
            examples = [*zip(texts, map(model.target, texts, values), strict=True)]
            network.learn_only_shared(texts, self.classes.values())
            network.adapt(examples)
            # Every part but the pretrained layers is trained from scratch, and so learns at the head's rate.
            new = nn.ModuleList(part for part in network.children() if part is not network.top)
            train(network, new, network.losses, examples, [], recipe, lambda example: len(example[0]))
        return model

    def load(self, folder: Path) -> WordModel[Any]:
        return self._loader.load(folder)

    def embed(self, items: Content) -> Tensor:
        """Embed the items by their wording, which needs no pass of the encoder."""
        return topics(count_ngrams(items["text"].tolist()))
