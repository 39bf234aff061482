"""One class for each document."""

from collections.abc import Mapping
from typing import Any, ClassVar

from alloop.errors import UsageError
from alloop.frames import Output
from alloop.models.base import Learner, Need, Resources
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
from alloop.tasks.form import Form
from alloop.tasks.labels import Labels
from alloop.tasks.metric import Metric


class Classification(Task):
    title: ClassVar[str] = "Classification"
    parts: ClassVar[tuple[type[Labels], type[Form], type[Metric]]] = (ClassLabels, ChoiceForm, Accuracy)
    default_strategy = "dropout-entropy"
    default_select = "representative"
    reads_whole_texts = True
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
            self.metric = PositiveF1(settings, self.classes)
            self.default_strategy, self.default_select = "positive-margin", "top"
            self.provides = (*self.provides, "positive")

    def check(self) -> None:
        super().check()
        if self.settings.model.encoder == "bidaf":  # which would otherwise be looked for on the hub
            raise UsageError(
                "The encoder 'bidaf' is not available for classification. "
                "Choose `auto`, `ngram`, `cnn`, `bilstm`, a Hugging Face name or a folder."
            )
        model = self.settings.model
        by_descent = model.encoder in ("cnn", "bilstm") or model.train_layers or model.head == "dropout"
        if self.settings.positive and (by_descent or model.bayes == "backprop"):
            raise UsageError(
                "A `positive` class gets its threshold from ridge regression on frozen features. Leave out "
                "either that, or `cnn`, `bilstm`, `train_layers`, `head` and `bayes`."
            )

    def candidates(self) -> list[dict[str, Any]]:
        *larger, tuned = super().candidates()
        frozen = {"model.ngrams": True, "model.train_layers": 0, "training.contrastive": False}
        tuned |= {"model.ngrams": False, "training.contrastive": False}
        return [*(each | frozen for each in larger), tuned, tuned | {"training.contrastive": True}]

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.classification.learner.either import EitherLearner

        return EitherLearner(
            self.settings, resources, self.classes.names, self.positive, self.content_columns
        )

    @staticmethod
    def synthetic_data(seed: int) -> Output:
        return clinic_inbox(3000, seed)


TASK = Classification
