"""Loads a classifier on frozen features, without any of the code that trains one."""

from pathlib import Path

from pydantic import BaseModel

from alloop.models.base import Loader, Model, Resources
from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.models.encoders.paired import PairEncoder
from alloop.models.encoders.pinning import Pins
from alloop.models.saved import changed_since_training, load_description, load_model
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import FindLabeled, stored_labeled
from alloop.tasks.classification.learner.frozen_model import Description, FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import Weights
from alloop.tasks.classification.learner.positive_model import PositiveClassifier


class _Stored(BaseModel):
    kind: str


def is_frozen(folder: Path) -> bool:
    """Whether the classifier in this folder is on frozen features, and not a network that trained whole."""
    return load_description(folder, _Stored).kind == "frozen"


class FrozenLoader(Loader):
    def __init__(self, settings: ModelSettings, resources: Resources) -> None:
        self._settings, self._resources = settings, resources
        self._encoders: dict[EncoderSpec, FrozenEncoder] = {}
        self._pins = Pins(resources)

    def _encoder(self, spec: EncoderSpec) -> FrozenEncoder:
        if spec not in self._encoders:
            self._encoders[spec] = (PairEncoder if spec.paired else FrozenEncoder)(
                spec, self._resources.project, self._resources.cache
            )
        return self._encoders[spec]

    def _classifier(
        self, encoder: FrozenEncoder, weights: Weights, description: Description, labeled: FindLabeled
    ) -> Model:
        kind = PositiveClassifier if description.positive else FrozenClassifier
        return kind(encoder, weights, description, self._settings, labeled)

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
        return self._classifier(encoder, Weights.of(tensors), description, labeled)

    def notes(self) -> list[str]:
        return [note for encoder in self._encoders.values() for note in encoder.notes()]
