"""Loads a classifier on frozen features, without any of the code that trains one."""

from pathlib import Path

from pydantic import BaseModel

from alloop.migration.models import upgrade_weights
from alloop.models.base import Loader, Model, Resources
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.paired import open_frozen
from alloop.models.saved import load_description
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import FindLabeled, stored_labeled
from alloop.tasks.classification.learner.frozen_model import Description, FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import Weights
from alloop.tasks.classification.learner.positive_model import PositiveClassifier


class _Stored(BaseModel):
    kind: str


def is_frozen(folder: Path) -> bool:
    """Return whether the classifier that is saved in this folder is one on frozen features."""
    return load_description(folder, _Stored).kind == "frozen"


class FrozenLoader(Loader):
    def __init__(self, settings: ModelSettings, resources: Resources) -> None:
        self._settings, self._resources = settings, resources
        self._encoders = OpenEncoders(resources, open_frozen)

    def _classifier(
        self, encoder: FrozenEncoder, weights: Weights, description: Description, labeled: FindLabeled
    ) -> Model:
        kind = PositiveClassifier if description.positive else FrozenClassifier
        return kind(encoder, weights, description, self._settings, labeled)

    def load(self, folder: Path) -> Model:
        description, tensors, encoder = self._encoders.load(folder, Description)
        labeled = stored_labeled(tensors, folder)
        return self._classifier(encoder, Weights.of(upgrade_weights(tensors)), description, labeled)
