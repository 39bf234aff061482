"""What every learner of networks does: it pins a design, holds its backbone, and checks a stored model's."""

from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor, nn

from alloop.models.base import Learner, Resources
from alloop.models.cache.token_cache import GIGABYTE, TokenCache
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.pinning import Pins
from alloop.models.neural.backbone import Backbone, TransformerBackbone, WordBackbone
from alloop.models.neural.design import ON_WORDS, Design, NetworkDescription
from alloop.models.saved import changed_since_training, load_model
from alloop.settings import Settings

Stored = TypeVar("Stored", bound=NetworkDescription)


class NetworkLearner(Learner):
    tokens_only = False
    """Whether it reads each token's state, and so has no use for a pooling or a prompt."""

    def __init__(self, settings: Settings, resources: Resources, design: Design) -> None:
        self.settings, self.resources, self._unpinned = settings, resources, design
        self._pins = Pins(resources)
        self._cache = TokenCache(resources.cache, int(settings.model.cache_gb * GIGABYTE))
        self._backbones: dict[Design, Backbone] = {}

    @cached_property
    def design(self) -> Design:
        design, pins = self._unpinned, self._pins
        if design.encoder in ON_WORDS:
            return design.model_copy(update={"pin": pins.for_vectors(design.vectors)})
        return design.model_copy(
            update={"pin": pins.for_encoder(design.encoder, tokens_only=self.tokens_only)}
        )

    def backbone(self, stored: Design | None = None) -> Backbone:
        design, project = stored or self.design, self.resources.project
        if design not in self._backbones:
            self._backbones[design] = (
                WordBackbone(design, project)
                if design.encoder in ON_WORDS
                else TransformerBackbone(design, project, self._cache, self.load_network)
            )
        return self._backbones[design]

    def load_network(self, pretrained: Pretrained) -> tuple[Any, nn.Linear | None]:
        return load_encoder(pretrained), None

    def stored(self, folder: Path, kind: type[Stored]) -> tuple[Stored, dict[str, Tensor], Backbone]:
        description, tensors = load_model(folder, kind)
        if (design := description.design).pin is None:
            pin = self._pins.named(design.pretrained, description.fingerprint)
            description.design = design.model_copy(update={"pin": pin})
        backbone = self.backbone(description.design)
        if design.pretrained and backbone.fingerprint != description.fingerprint:
            raise changed_since_training(repr(design.pretrained))
        return description, tensors, backbone

    def notes(self) -> list[str]:
        encoders = (
            each.encoder for each in self._backbones.values() if isinstance(each, TransformerBackbone)
        )
        return [note for each in encoders for note in each.notes()] + self._cache.notes()
