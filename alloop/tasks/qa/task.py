"""The task of extractive question answering."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.models.base import Learner, Model, Resources
from alloop.tasks.base import Task
from alloop.tasks.combinations import SPAN_READER
from alloop.tasks.qa.form import SpanForm
from alloop.tasks.qa.labels import SpanLabels
from alloop.tasks.qa.metric import SquadF1
from alloop.tasks.qa.synthetic.messages import symptom_messages

DEMO_MESSAGES = 450


class QuestionAnswering(Task):
    title = "Question answering"
    content_columns = ("question", "context")
    grouped_by = "context"
    has_classes = False
    parts = (SpanLabels, SpanForm, SquadF1)
    default_strategy = "least-confidence"  # see docs/results-qa.md
    default_select = "diverse"
    multilingual: ClassVar[Mapping[str, Any]] = {"model.encoder": "deepset/xlm-roberta-base-squad2"}
    larger = ("deepset/roberta-base-squad2",)
    conflicts = SPAN_READER

    def _how_to_name_columns(self) -> str:
        table = (
            "If each row is a text, of which you ask the same questions, list them with `--questions FILE`."
        )
        return f"{super()._how_to_name_columns()} {table}"

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.qa.learner.span_learner import SpanLearner

        return SpanLearner(self.settings, resources)

    def load(self, resources: Resources, folder: Path) -> Model:
        from alloop.models.encoders.opening import OpenEncoders
        from alloop.tasks.qa.learner.reader import Reader

        return Reader.load(folder, OpenEncoders(resources), self.settings.model)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return symptom_messages(DEMO_MESSAGES, seed)


TASK = QuestionAnswering
