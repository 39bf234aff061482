"""Everything that differs between kinds of annotation.

A label travels through the loop as a `value`: a string that only its task can read, equal for equal answers.
Importing a task loads nothing heavy; only `learner` does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from alloop.hashing import content_key
from alloop.ingest.table import Table
from alloop.models.base import Learner, Model
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.tasks.classes import Classes
from alloop.tasks.listing import Listing

KEYED_AT_ONCE = 4096

Item = Mapping[Any, Any]  # one row: `key` and the content columns
Result = list[dict[str, Any]]  # an answer as Label Studio writes it


@dataclass(frozen=True)
class Surroundings:
    """What a learner may use besides its labels."""

    project: Path
    cache: Path
    pool_sample: Callable[[int], pd.DataFrame]  # the first n training items of the random order


class Task(ABC):
    content_columns: ClassVar[tuple[str, ...]]
    answer_column: ClassVar[str]
    metric: ClassVar[str]  # the column of `item_scores` that the curve shows
    default_strategy: ClassVar[str]
    default_select: ClassVar[str]
    class_table: Classes | None = None  # for a task whose answers are classes

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        """`classes` is the project's own table of id to name, which reading labels may extend."""
        self.settings = settings
        self.classes = classes

    # Users' files

    @abstractmethod
    def source_columns(self) -> list[str]:
        """The names that the content has in the user's files."""

    @abstractmethod
    def read_content(self, table: Table) -> pd.DataFrame:
        """The content columns, with a row for each of the table's."""

    @abstractmethod
    def read_labels(self, table: Table, content: pd.DataFrame, notes: list[str]) -> list[str | None]:
        """Each row's value, or None where it has no label."""

    @abstractmethod
    def read_answer(self, typed: str, item: Item) -> str:
        """The value for a cell of a returned batch. Raises `InvalidAnswerError`."""

    @abstractmethod
    def identities(self, content: pd.DataFrame) -> list[str]:
        """A string for each row that is equal for copies."""

    def keys(self, content: pd.DataFrame) -> "pd.Series[str]":
        parts = (
            content.iloc[start : start + KEYED_AT_ONCE] for start in range(0, len(content), KEYED_AT_ONCE)
        )
        return pd.Series(
            [content_key(each) for part in parts for each in self.identities(part)],
            content.index,
            dtype="str",
        )

    def groups(self, content: pd.DataFrame) -> list[str] | None:
        """What must stay on one side of the train and test split, besides copies."""
        return None

    @abstractmethod
    def display(self, value: str, item: Item) -> str:
        """A label as people read and type it."""

    def display_all(self, values: "pd.Series[str]", items: pd.DataFrame) -> "pd.Series[str]":
        return pd.Series(map(self.display, values, items.to_dict("records")), items.index, dtype="str")

    def label_columns(self, items: pd.DataFrame) -> dict[str, pa.Array]:
        """The columns that show each item's `value` in `labeled.parquet` and in exports."""
        return {self.answer_column: pa.array(self.display_all(items["value"], items), pa.large_string())}

    @staticmethod
    def agree(first: str, second: str) -> bool:
        """Whether two people's values for one item count as the same vote."""
        return first == second

    # Label Studio

    @abstractmethod
    def form(self) -> str:
        """The labeling config, with `DETAILS`. Raises `AlloopError` if annotators could not answer yet."""

    @abstractmethod
    def to_result(self, value: str, item: Item) -> Result: ...

    @abstractmethod
    def from_result(self, result: Result, item: Item) -> str | None:
        """The value, or None if nothing was chosen. Raises `InvalidAnswerError`."""

    # Learning

    @abstractmethod
    def learner(self, surroundings: Surroundings) -> Learner: ...

    def training_notes(self, training: pd.DataFrame) -> list[str]:
        """What the user should know about the `value`s that a model was trained on."""
        return []

    @abstractmethod
    def item_scores(self, predicted: Sequence[str], items: pd.DataFrame) -> dict[str, NDArray[np.float64]]:
        """For each metric, how well each prediction matches its item's `value`, from 0 to 1."""

    def metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        scores = self.item_scores(predicted, items)
        return {name: float(np.average(values, weights=weights)) for name, values in scores.items()}

    def kept_metrics(
        self, predicted: Sequence[str], items: pd.DataFrame, weights: NDArray[np.float64]
    ) -> dict[str, float]:
        """The deferral table's columns."""
        return self.metrics(predicted, items, weights)

    def right(self, predicted: Sequence[str], items: pd.DataFrame) -> NDArray[np.bool_]:
        """Which predictions need no person, for routing."""
        return self.item_scores(predicted, items)[self.metric] >= 1

    @property
    def meaning_of_right(self) -> str:
        """A sentence to go with a guarantee, where it is not plain."""
        return ""

    def support(self, model: Model, items: pd.DataFrame) -> NDArray[np.float64]:
        """How far a model that has not seen them believes the items' `value`s, from 0 to 1."""
        predicted = model.predict_all(items)
        matches = self.item_scores(predicted["value"].tolist(), items)[self.metric]
        return np.asarray(0.5 + predicted["confidence"].to_numpy() * (matches - 0.5), np.float64)

    @abstractmethod
    def breakdown(self, predicted: Sequence[str], items: pd.DataFrame) -> list[Listing]:
        """Where the model goes wrong on the test items, for the report."""

    @staticmethod
    @abstractmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        """Generated, labelled rows for `alloop demo`, laid out as a user's file would be."""
