"""Extractive question answering."""

from collections.abc import Mapping
from typing import Any, ClassVar

from alloop.errors import UsageError
from alloop.frames import Output
from alloop.models.base import Learner, Resources
from alloop.tasks.base import Task
from alloop.tasks.qa.form import SpanForm
from alloop.tasks.qa.labels import SpanLabels
from alloop.tasks.qa.metric import SquadF1
from alloop.tasks.qa.synthetic.messages import symptom_messages

DEMO_MESSAGES = 450


class QuestionAnswering(Task):
    title = "Question answering"
    content_columns = ("question", "context")
    has_classes = False
    parts = (SpanLabels, SpanForm, SquadF1)
    default_strategy = "least-confidence"  # see docs/results-qa.md
    default_select = "diverse"
    multilingual: ClassVar[Mapping[str, Any]] = {"model.encoder": "deepset/xlm-roberta-base-squad2"}
    larger = ("deepset/roberta-base-squad2",)

    def check(self) -> None:
        super().check()
        model = self.settings.model
        if model.encoder in ("ngram", "cnn", "bilstm"):
            raise UsageError(f"{model.encoder!r} cannot point at a span. `bidaf` needs no download either.")
        if self.settings.training.contrastive:
            raise UsageError("Contrastive tuning needs classes. Remove `contrastive` from alloop.toml.")
        if model.head == "ridge":
            raise UsageError('Ridge regression cannot point at a span. Set `head` in alloop.toml to "auto".')

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.qa.learner.span_learner import SpanLearner

        return SpanLearner(self.settings, resources)

    @staticmethod
    def synthetic_data(seed: int) -> Output:
        return symptom_messages(DEMO_MESSAGES, seed)


TASK = QuestionAnswering
