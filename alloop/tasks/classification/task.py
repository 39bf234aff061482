"""Classification's columns, labels, form and metrics."""

import json
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.ingest.table import Table
from alloop.models.base import Learner, Model
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.tasks.base import Item, Result, Surroundings, Task
from alloop.tasks.classes import MAX_CLASSES, Classes, spelling
from alloop.tasks.classification.breakdown import class_breakdown
from alloop.tasks.classification.form import choice_form
from alloop.tasks.classification.inbox import clinic_inbox
from alloop.tasks.listing import Listing
from alloop.wording import listing


class Classification(Task):
    content_columns = ("text",)
    answer_column = "label"
    metric = "accuracy"
    default_strategy = "dropout-entropy"
    default_select = "representative"

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        super().__init__(settings, classes)
        self._classes = self.class_table = Classes(classes, history or ClassHistory())
        if settings.labels and (dropped := self._classes.absent_from(settings.labels)):
            known = json.dumps(list(classes.values()), ensure_ascii=False)
            raise AlloopError(
                f"`labels` in alloop.toml lacks {listing(dropped)}. Set it back to {known}, and then use "
                "`alloop classes rename` or `alloop classes merge`."
            )
        self._classes.declare(settings.labels)
        if settings.model.encoder == "bidaf":  # which would otherwise be looked for on the hub
            raise UsageError(
                "The encoder 'bidaf' is not available for classification. "
                "Choose `auto`, `ngram`, `cnn`, `bilstm`, a Hugging Face name or a folder."
            )

    def source_columns(self) -> list[str]:
        return self.settings.data.text_column or ["text"]

    def read_content(self, table: Table) -> pd.DataFrame:
        way_out = "Name the one with the text: `--text-column` at init, or `text_column` in alloop.toml."
        columns = [table.require(name, way_out) for name in self.source_columns()]
        if len(columns) == 1:
            return table.take(columns[0]).to_frame("text")
        cells = zip(*map(table.strings, columns), strict=True)
        texts = ["\n\n".join(part for part in parts if part.strip()) for parts in cells]
        return pd.DataFrame({"text": pd.array(texts, dtype="str")})

    def read_labels(self, table: Table, content: pd.DataFrame, notes: list[str]) -> list[str | None]:
        column = table.optional(self.settings.data.label_column, self.answer_column)
        if column is None:
            return [None] * len(table)
        typed = table.take(column).tolist()
        spellings = Counter(name for name in typed if name.strip())
        if not self.settings.labels:
            self._discover(spellings, table, column, notes)
        values = {}
        for name in spellings:
            try:
                values[name] = self._classes.require(name)
            except InvalidAnswerError as error:
                raise AlloopError(f"{table.where(typed.index(name))}: {error}") from None
        return [values.get(name) for name in typed]

    def _discover(self, spellings: Counter[str], table: Table, column: str, notes: list[str]) -> None:
        """Add the classes that are new, each in its most common spelling."""
        new: dict[str, str] = {}
        for name, _ in spellings.most_common():
            if self._classes.find(name) is None:
                new.setdefault(spelling(name), name)
        if len(self.classes) + len(new) > MAX_CLASSES:
            raise AlloopError(
                f"{table.path}: the column {column!r} has {len(new):,} different values, and alloop takes up "
                f"to {MAX_CLASSES:,} classes. Name the column with the labels: `--label-column`."
            )
        if new and self.classes:
            notes.append(f"{table.path} brought new classes: {listing(new.values())}.")
        self._classes.declare(new[name] for name in sorted(new))

    def read_answer(self, typed: str, item: Item) -> str:
        return self._classes.require(typed)

    def identities(self, content: pd.DataFrame) -> list[str]:
        return [" ".join(unicodedata.normalize("NFC", text).split()) for text in content["text"].tolist()]

    def display(self, value: str, item: Item) -> str:
        return self.classes[value]

    def display_all(self, values: "pd.Series[str]", items: pd.DataFrame) -> "pd.Series[str]":
        return pd.Series([self.classes[value] for value in values.tolist()], items.index, dtype="str")

    def form(self) -> str:
        if len(self.classes) < 2:
            raise AlloopError(
                "Annotators need at least two classes to choose from. "
                "Name them, as in `alloop classes add billing delivery`."
            )
        return choice_form({self._classes.stored_name(c): name for c, name in self.classes.items()})

    def to_result(self, value: str, item: Item) -> Result:
        choice = {"choices": [self._classes.stored_name(value)]}
        return [{"from_name": "label", "to_name": "text", "type": "choices", "value": choice}]

    def from_result(self, result: Result, item: Item) -> str | None:
        parts = (part.get("value") or {} for part in result if part.get("from_name") == "label")
        chosen = [str(choice) for part in parts for choice in part.get("choices") or []]
        if len(chosen) > 1:
            raise InvalidAnswerError(f"It has several classes ({listing(chosen)}). Choose one.")
        return self._classes.require(chosen[0]) if chosen else None

    def learner(self, surroundings: Surroundings) -> Learner:
        from alloop.tasks.classification.learners import EitherLearner

        return EitherLearner(self.settings, surroundings, self.classes)

    def training_notes(self, training: pd.DataFrame) -> list[str]:
        seen = set(training["value"])
        absent = [name for class_id, name in self.classes.items() if class_id not in seen]
        return (
            [f"No training label yet for {listing(absent)}: the model has only the name to go by."]
            if absent
            else []
        )

    def item_scores(self, predicted: Sequence[str], items: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
        return {"accuracy": (np.array(predicted, object) == items["value"].to_numpy()).astype(np.float64)}

    def metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        from sklearn.metrics import f1_score

        macro_f1 = f1_score(items["value"].tolist(), list(predicted), average="macro", sample_weight=weights)
        return super().metrics(predicted, items, weights) | {"macro_f1": float(macro_f1)}

    def kept_metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        metrics = self.metrics(predicted, items, weights)
        # With one label for each item, micro-F1 is accuracy. Zhang et al.'s tables have both.
        return {"accuracy": metrics["accuracy"], "micro_f1": metrics["accuracy"]} | metrics

    def support(self, model: Model, items: pd.DataFrame) -> NDArray[np.float64]:
        """The probability of each label. A slip of the hand often gets far less than an honest mistake."""
        from alloop.tasks.classification.classifier import Classifier

        assert isinstance(model, Classifier)
        texts, size = items["text"].tolist(), model.chunk_size
        chunks = (model.logits(texts[start : start + size]) for start in range(0, len(texts), size))
        probs = np.concatenate([logits.double().softmax(1).cpu().numpy() for logits in chunks])
        columns = pd.Index(model.values).get_indexer(pd.Index(items["value"]))
        return np.where(columns < 0, 0.0, probs[np.arange(len(items)), columns])

    def breakdown(self, predicted: Sequence[str], items: pd.DataFrame) -> list[Listing]:
        return class_breakdown(self.classes, items["value"].tolist(), predicted, items["text"].tolist())

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return clinic_inbox(3000, seed)


TASK = Classification
