"""The task of choosing any number of classes for each text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.models.base import Learner, Model, Resources
from alloop.models.encoders.named import (
    LARGER_MULTILINGUAL_SENTENCES,
    LARGER_SENTENCES,
    MULTILINGUAL_SENTENCES,
)
from alloop.tasks.multilabel.form import TickForm
from alloop.tasks.multilabel.labels import LabelSets
from alloop.tasks.multilabel.synthetic import mixed_inbox
from alloop.tasks.sets import SetF1, SetTask


class MultiLabel(SetTask):
    title = "Multi-label classification"
    parts = (LabelSets, TickForm, SetF1)
    default_strategy = "least-confidence"  # see docs/results-sets.md
    default_select = "diverse"
    multilingual: ClassVar[Mapping[str, Any]] = {"model.encoder": MULTILINGUAL_SENTENCES}
    larger = (LARGER_SENTENCES, LARGER_MULTILINGUAL_SENTENCES)

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.multilabel.learner import LabelLearner

        return LabelLearner(self.settings, resources, self.classes.names)

    def load(self, resources: Resources, folder: Path) -> Model:
        from alloop.models.encoders.opening import OpenEncoders
        from alloop.tasks.multilabel.passage_model import load_label_model

        return load_label_model(folder, OpenEncoders(resources), self.settings.model)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return mixed_inbox(3000, seed)


TASK = MultiLabel
