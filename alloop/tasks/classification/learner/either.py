"""Chooses between the classifier on frozen features and the network whose encoder trains."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from alloop.errors import AlloopError
from alloop.frames import Content, Items
from alloop.models.base import Evidence, Learner, Model, Resources
from alloop.models.encoders.spec import ON_WORDS
from alloop.notes.training import TrainingNote
from alloop.settings import Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from alloop.tasks.classification.learner.frozen_loader import is_frozen
from alloop.tasks.classification.learner.network_learner import ClassNetworkLearner
from alloop.tasks.combinations import CLASSIFIER_TRAINING, refuse, trains_features


class EitherLearner(Learner):
    """Trains the kind of classifier that the settings ask for, and loads a saved one of either kind."""

    def __init__(
        self,
        settings: Settings,
        resources: Resources,
        classes: Mapping[str, str],
        positive: str | None = None,
        columns: tuple[str, ...] = ("text",),
    ) -> None:
        self._settings, self._classes, self._positive = settings, classes, positive
        self._frozen = FrozenLearner(settings.model, resources, classes, positive)
        self._network = ClassNetworkLearner(settings, resources, classes)
        self.content_columns = self._frozen.content_columns = self._network.content_columns = columns

    @property
    def _chosen(self) -> Learner:
        refuse(CLASSIFIER_TRAINING, self._settings, AlloopError)
        return self._network if trains_features(self._settings.model) else self._frozen

    @property
    def recipe(self) -> str:
        return self._chosen.recipe

    @property
    def fits_in_seconds(self) -> bool:
        model = self._settings.model
        return not trains_features(model) and model.head != "dropout" and model.bayes == "dropout"

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> Model:
        return self._chosen.fit(items, values, seed, evidence)

    def takes_evidence(self, labels: int) -> bool:
        return self._chosen.takes_evidence(labels)

    def load(self, folder: Path) -> Model:
        return (self._frozen if is_frozen(folder) else self._network).load(folder)

    def embed(self, items: Content) -> Tensor:
        # A transformer embeds texts well before it is fine-tuned, so the frozen learner does that.
        model = self._settings.model
        return (
            self._network if trains_features(model) and model.encoder in ON_WORDS else self._frozen
        ).embed(items)

    def tell_about_labels(self, training: Items) -> None:
        seen = set(training["value"])
        if self._positive:
            self._frozen.tell_about_labels(training)
        elif absent := [name for class_id, name in self._classes.items() if class_id not in seen]:
            TrainingNote.CLASSES_BY_NAME_ONLY.tell(names=absent)
