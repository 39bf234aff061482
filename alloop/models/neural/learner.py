"""The base of the learners of networks. It holds the encoder for training, and those of stored models."""

from functools import cached_property
from typing import Generic

from alloop.models.base import Learner, Resources
from alloop.models.encoders.opening import Opened, OpenEncoders
from alloop.models.encoders.spec import EncoderSpec
from alloop.settings import Settings


class NetworkLearner(Learner, Generic[Opened]):
    tokens_only = False
    """Whether the network reads each token's state, and so needs no pooling and no prompt."""

    def __init__(
        self, settings: Settings, resources: Resources, wanted: EncoderSpec, encoders: OpenEncoders[Opened]
    ) -> None:
        self.settings, self.resources, self._wanted = settings, resources, wanted
        self.encoders = encoders

    @cached_property
    def encoder(self) -> Opened:
        return self.encoders.latest(self._wanted, tokens_only=self.tokens_only)
