"""The task of choosing one class for each text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.models.base import Learner, Model, Need, Resources
from alloop.models.encoders.named import (
    LARGER_MULTILINGUAL_SENTENCES,
    LARGER_SENTENCES,
    MULTILINGUAL_SENTENCES,
)
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.tasks.base import Task
from alloop.tasks.classification.form.form import ChoiceForm
from alloop.tasks.classification.labels import ClassLabels
from alloop.tasks.classification.metric import Accuracy, PositiveF1
from alloop.tasks.classification.synthetic.inbox import clinic_inbox
from alloop.tasks.combinations import CLASSIFIER, Conflict, trains_features


class Classification(Task):
    title = "Classification"
    parts = (ClassLabels, ChoiceForm, Accuracy)
    default_strategy = "dropout-entropy"
    default_select = "representative"
    reads_whole_texts = True
    conflicts: ClassVar[tuple[Conflict, ...]] = CLASSIFIER
    takes_positive = True
    multilingual: ClassVar[Mapping[str, Any]] = {
        "model.encoder": MULTILINGUAL_SENTENCES,
        "model.ngrams": True,
    }
    larger = (LARGER_SENTENCES, LARGER_MULTILINGUAL_SENTENCES)
    provides: tuple[Need, ...] = ("logits", "features", "labeled")

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        super().__init__(settings, classes, history)
        if settings.positive:
            self.metric = PositiveF1(settings, self.classes, self.content_columns)
            self.default_strategy, self.default_select = "positive-margin", "top"
            self.provides = (*self.provides, "positive")

    def candidates(self) -> list[dict[str, Any]]:
        *larger, tuned = super().candidates()
        frozen = {"model.ngrams": True, "model.train_layers": 0, "training.contrastive": False}
        tuned |= {"model.ngrams": False, "training.contrastive": False}
        return [*(each | frozen for each in larger), tuned, tuned | {"training.contrastive": True}]

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
        from alloop.tasks.classification.learner.network_learner import ClassNetworkLearner

        kind = ClassNetworkLearner if trains_features(self.settings.model) else FrozenLearner
        return kind(self.settings, resources, self.classes.names, self.positive, self.content_columns)

    def load(self, resources: Resources, folder: Path) -> Model:
        from alloop.models.encoders.opening import OpenEncoders
        from alloop.tasks.classification.learner.loading import load_classifier

        return load_classifier(folder, OpenEncoders(resources), self.settings.model)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return clinic_inbox(3000, seed)


TASK = Classification
