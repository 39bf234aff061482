"""Question answering's columns, labels, form and metrics."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from alloop.errors import InvalidAnswerError, UsageError
from alloop.hashing import digest
from alloop.ingest.table import Table
from alloop.models.base import Learner
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.tasks.base import Item, Result, Surroundings, Task
from alloop.tasks.listing import Listing
from alloop.tasks.qa import form
from alloop.tasks.qa.breakdown import span_breakdown
from alloop.tasks.qa.gold import read_gold
from alloop.tasks.qa.messages import symptom_messages
from alloop.tasks.qa.metrics import exact_and_f1
from alloop.tasks.qa.spans import (
    NO_ANSWER,
    UNANSWERABLE,
    answers,
    occurrences,
    overlapping,
    to_spans,
    to_value,
)
from alloop.wording import fold

DEMO_MESSAGES = 450
ANSWERS = pa.struct({"text": pa.list_(pa.string()), "answer_start": pa.list_(pa.int32())})


class QuestionAnswering(Task):
    content_columns = ("question", "context")
    answer_column = "answer"
    metric = "f1"
    default_strategy = "least-confidence"  # see docs/results-qa.md
    default_select = "diverse"

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        super().__init__(settings, classes)
        if settings.labels:
            raise UsageError("Question answering has no classes: an answer is a span. Leave out `labels`.")
        if len(settings.data.text_column) not in (0, 2):
            raise UsageError(
                "Question answering reads two columns. Name the question's and then the context's, "
                "as in `--text-column query --text-column passage`."
            )
        if settings.model.encoder in ("ngram", "cnn", "bilstm"):
            raise UsageError(
                f"{settings.model.encoder!r} cannot point at a span. `bidaf` needs no download either."
            )
        if settings.model.head == "ridge":
            raise UsageError('Ridge regression cannot point at a span. Set `head` in alloop.toml to "auto".')

    def source_columns(self) -> list[str]:
        return self.settings.data.text_column or list(self.content_columns)

    def read_content(self, table: Table) -> pd.DataFrame:
        way_out = (
            "Name the question's and then the context's: `--text-column` twice at init, "
            "or `text_column` in alloop.toml."
        )
        columns = [table.take(table.require(name, way_out)) for name in self.source_columns()]
        return pd.DataFrame(dict(zip(self.content_columns, columns, strict=True)), dtype="str")

    def read_labels(self, table: Table, content: pd.DataFrame, notes: list[str]) -> list[str | None]:
        column = None if table.own_names else self.settings.data.label_column
        return read_gold(table, column, content["context"].tolist(), notes)

    def read_answer(self, typed: str, item: Item) -> str:
        if fold(typed) == fold(NO_ANSWER):
            return UNANSWERABLE
        # Quotation marks are how to answer with the words "no answer".
        for text in (typed, typed.strip().strip('"“”')):
            if text.strip() and (spans := occurrences(text, item["context"])):
                return to_value(spans)
        raise InvalidAnswerError(
            f"The answer {typed!r} is not in the context. Copy it from there, or type `{NO_ANSWER}`."
        )

    def identities(self, content: pd.DataFrame) -> list[str]:
        # The context counts to the character, since a span is a pair of offsets into it.
        pairs = zip(content["question"].tolist(), content["context"].tolist(), strict=True)
        return [f"{_tidy(question)}\n{context}" for question, context in pairs]

    def groups(self, content: pd.DataFrame) -> list[str]:
        names = {context: digest(_tidy(context)) for context in content["context"].unique()}
        return [names[context] for context in content["context"].tolist()]

    def display(self, value: str, item: Item) -> str:
        return next(iter(answers(value, item["context"])), NO_ANSWER)

    def label_columns(self, items: pd.DataFrame) -> dict[str, pa.Array]:
        every: list[dict[str, list[Any]]] = [
            {"text": answers(value, context), "answer_start": [start for start, _ in to_spans(value)]}
            for value, context in zip(items["value"].tolist(), items["context"].tolist(), strict=True)
        ]
        starts = [next(iter(row["answer_start"]), None) for row in every]
        return super().label_columns(items) | {
            "answer_start": pa.array(starts, pa.int32()),
            "answers": pa.array(every, ANSWERS),
        }

    @staticmethod
    def agree(first: str, second: str) -> bool:
        return overlapping(first, second)

    def form(self) -> str:
        return form.FORM

    def to_result(self, value: str, item: Item) -> Result:
        return form.to_result(value, item["context"])

    def from_result(self, result: Result, item: Item) -> str | None:
        return form.from_result(result, item["context"])

    def learner(self, surroundings: Surroundings) -> Learner:
        from alloop.tasks.qa.learner import SpanLearner

        return SpanLearner(self.settings, surroundings)

    def training_notes(self, training: pd.DataFrame) -> list[str]:
        from alloop.tasks.qa.no_answer import FEWEST_LABELS, answers_only_files

        if (training["value"] == UNANSWERABLE).all():
            return [f'Every training label is "{NO_ANSWER}", so the model has no answer to learn from yet.']
        if len(answers_only_files(training)):
            return [
                f'No label in your files is "{NO_ANSWER}", so the model may never say that. If some of your '
                f"questions have none, {FEWEST_LABELS} or more labels from `alloop acquire` will teach it."
            ]
        return []

    def item_scores(self, predicted: Sequence[str], items: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
        rows = zip(predicted, items["value"].tolist(), items["context"].tolist(), strict=True)
        scores = [
            exact_and_f1(next(iter(answers(said, context)), ""), answers(gold, context))
            for said, gold, context in rows
        ]
        exact, f1 = np.array(scores, np.float64).reshape(-1, 2).T
        return {"exact_match": exact, "f1": f1}

    def metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        metrics = super().metrics(predicted, items, weights)
        # Where most questions have no answer, a model that never gives one has a high F1.
        answerable = (items["value"] != UNANSWERABLE).to_numpy()
        if answerable.any():
            f1 = self.item_scores(predicted, items)["f1"]
            metrics["answerable_f1"] = float(np.average(f1[answerable], weights=weights[answerable]))
        return metrics

    def kept_metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        return super().metrics(predicted, items, weights)

    def right(self, predicted: Sequence[str], items: pd.DataFrame) -> NDArray[np.bool_]:
        scores, least = self.item_scores(predicted, items), self.settings.route.min_f1
        return scores["f1"] >= least - 1e-9 if least else scores["exact_match"] >= 1

    @property
    def meaning_of_right(self) -> str:
        least = self.settings.route.min_f1
        match = f"has an F1 of at least {least:g} against" if least else "is an exact match for"
        return (
            f'An answer is right if it {match} a person\'s, "No answer" included (`min_f1` in alloop.toml).'
        )

    def breakdown(self, predicted: Sequence[str], items: pd.DataFrame) -> list[Listing]:
        return span_breakdown(predicted, items, self.item_scores(predicted, items))

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return symptom_messages(DEMO_MESSAGES, seed)


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


TASK = QuestionAnswering
