"""The task of marking named entities."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.models.base import Learner, Loader, Resources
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

    def loader(self, resources: Resources, folder: Path) -> Loader:
        from alloop.models.neural.word_model import WordLoader
        from alloop.tasks.ner.model import EntityModel

        return WordLoader(self.settings, resources, EntityModel)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return tagged_inbox(2000, seed)


TASK = Entities
