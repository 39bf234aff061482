"""The base of the built-in learners, whose models read their texts through an encoder."""

from collections.abc import Mapping

from torch import Tensor

from alloop.frames import Content
from alloop.models.base import Learner, Resources
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.paired import texts_of
from alloop.models.text.ngrams import count_ngrams
from alloop.models.text.topics import topics
from alloop.settings import Settings


class EncoderLearner(Learner):
    def __init__(self, settings: Settings, resources: Resources, classes: Mapping[str, str]) -> None:
        self.settings, self.resources, self.classes = settings, resources, classes
        self.encoders = OpenEncoders(resources, settings.model.cache_gb)

    def embed(self, items: Content) -> Tensor:
        """Embed the items by their wording, which needs no pass of the encoder."""
        return topics(count_ngrams(texts_of(items).tolist()))
