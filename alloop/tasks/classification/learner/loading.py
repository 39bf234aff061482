"""Loads a saved classifier of either kind, without any of the code that trains one."""

from pathlib import Path

from pydantic import BaseModel

from alloop.migration.models import upgrade_weights
from alloop.models.base import Model
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.paired import open_frozen
from alloop.models.passages.head import PassageHead
from alloop.models.passages.model import PassageModel
from alloop.models.saved import load_description
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import stored_labeled
from alloop.tasks.classification.learner.frozen_model import Description, FrozenClassifier
from alloop.tasks.classification.learner.frozen_weights import Weights
from alloop.tasks.classification.learner.network_model import NetworkClassifier
from alloop.tasks.classification.learner.passage_model import PassageClassifier
from alloop.tasks.classification.learner.positive_model import PositiveClassifier


class _Stored(BaseModel):
    kind: str


def load_classifier(folder: Path, encoders: OpenEncoders, settings: ModelSettings) -> Model:
    if load_description(folder, _Stored).kind != "frozen":
        return NetworkClassifier.load(folder, encoders, settings)
    description, tensors, encoder = encoders.load(open_frozen, folder, Description)
    labeled, head = stored_labeled(tensors, folder), PassageHead.taken_from(tensors)
    kind = PositiveClassifier if description.positive else FrozenClassifier
    whole = kind(encoder, Weights.of(upgrade_weights(tensors)), description, settings, labeled)
    return PassageClassifier(whole, PassageModel(encoder, head), settings) if head else whole
