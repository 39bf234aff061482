"""The task of marking named entities."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.models.base import Learner, Model, Resources
from alloop.models.encoders.named import MULTILINGUAL_WORDS
from alloop.tasks.ner.form import EntityForm
from alloop.tasks.ner.labels import EntityLabels
from alloop.tasks.ner.metric import EntityF1
from alloop.tasks.ner.synthetic import tagged_inbox
from alloop.tasks.sets import SetTask


class Entities(SetTask):
    title = "Entity tagging"
    parts = (EntityLabels, EntityForm, EntityF1)
    default_strategy = "doubt-per-word"  # see docs/results-sets.md
    default_select = "diverse"
    multilingual: ClassVar[Mapping[str, Any]] = {"model.encoder": MULTILINGUAL_WORDS}
    larger = ("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base")
    paid_by_word = True

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.ner.learner import EntityLearner

        return EntityLearner(self.settings, resources, self.classes.names)

    def load(self, resources: Resources, folder: Path) -> Model:
        from alloop.models.encoders.opening import OpenEncoders
        from alloop.tasks.ner.model import EntityModel

        return EntityModel.load(folder, OpenEncoders(resources), self.settings.model)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return tagged_inbox(2000, seed)


TASK = Entities
