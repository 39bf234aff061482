"""The base class of every task. See "Adding a task" in docs/architecture.md.

Importing a task must not import a heavy library such as torch. Only `learner` and `load` may do so.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.defaults import ANSWER_TASK, TABLE_TASK
from alloop.errors import AlloopError, UsageError
from alloop.files.table import Table
from alloop.frames import Content
from alloop.hashing import content_key, digest
from alloop.models.base import Learner, Model, Need, Resources
from alloop.nouns import Nouns, use_nouns
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.store.snapshot import Rules
from alloop.tasks.classes import Classes
from alloop.tasks.combinations import Conflict, refuse
from alloop.tasks.form import Form
from alloop.tasks.labels import Labels
from alloop.tasks.metric import Metric
from alloop.wording import listing, tidied

KEYED_AT_ONCE = 4096  # rows, which bounds the memory that `keys` uses
TUNED_LAYERS = 2  # how many layers `compare` tries fine-tuning


class Task(ABC):
    """A kind of annotation: what its items hold, and its labels, form, metric and learner.

    A subclass sets `title`, `parts`, `default_strategy` and `default_select`, and implements `learner` and
    `synthetic_data`. Everything else has a default.
    """

    title: ClassVar[str]  # the task's name in messages, with a capital letter
    nouns: ClassVar[Nouns] = {}  # the words that its messages have in place of "item", "class" and others
    # An item's text fields. With several, the earlier ones ask about the last.
    content_columns: ClassVar[tuple[str, ...]] = ("text",)
    grouped_by: ClassVar[str | None] = None  # a content column whose text makes items one group
    has_classes: ClassVar[bool] = True
    parts: ClassVar[tuple[type[Labels], type[Form], type[Metric]]]
    default_strategy: str
    default_select: str
    provides: tuple[Need, ...] = ()  # what the model offers to strategies, besides its samples
    conflicts: ClassVar[tuple[Conflict, ...]] = ()  # the settings that the model cannot work with
    takes_positive: ClassVar[bool] = False  # whether a project may set a `positive` class
    # The settings that replace the `auto` encoder when the texts are not in English.
    multilingual: ClassVar[Mapping[str, Any]] = {}
    # The encoders that `compare` tries: a larger one for English, and then one for other languages.
    larger: ClassVar[tuple[str, ...]] = ()
    # Whether the encoder gives one vector for each text, which `search` can use.
    reads_whole_texts: ClassVar[bool] = False
    paid_by_word: ClassVar[bool] = False  # whether the curve is also drawn against the number of words
    usual_batch: ClassVar[int] = 250  # the number of items that the advice is to send at once
    synthetic_settings: ClassVar[Mapping[str, Any]] = {}  # the settings that `synthetic_data` is read with

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        """Build the task's parts, check the settings, and give the running command the task's nouns.

        `classes` is the project's own mapping from id to name. Reading labels may add to it in place.
        """
        use_nouns(self.nouns)
        labels, form, metric = self.parts
        self.settings = settings
        history, closed = history or ClassHistory(), bool(self.declared)
        self.classes = Classes(
            classes, history, labels.unusable_names, can_fit_none=labels.can_fit_no_class, closed=closed
        )
        shared = settings, self.classes, self.content_columns
        self.labels, self.form, self.metric = labels(*shared), form(*shared), metric(*shared)
        self.check()
        self.classes.declare(self.declared)

    @property
    def declared(self) -> list[str]:
        """The names of the classes that the settings list. If there are any, no file can add to them."""
        return self.settings.labels

    @property
    def questions(self) -> dict[str, str]:
        """If the classes are questions that are asked of every text, each one's wording by its id."""
        return {}

    def check_name(self, name: str) -> None:  # noqa: B027
        """Raise an error if no class of this task can be given this name, for a reason of the task's own."""

    @abstractmethod
    def learner(self, resources: Resources) -> Learner:
        """Return the learner that trains this task's models. Import it here, since it is slow to import."""

    def load(self, resources: Resources, folder: Path) -> Model:
        """Load the exported model that is saved in `folder`.

        Override this method so that predicting does not import the code that trains.
        """
        return self.learner(resources).load(folder)

    @staticmethod
    @abstractmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        """Return synthetic, labelled rows for `alloop demo`, laid out as a user's file would be."""

    @property
    def positive(self) -> str | None:
        """The id of the project's `positive` class, or None if it has none."""
        return self.classes.positive(self.settings.positive) if self.settings.positive else None

    @property
    def takes_papers(self) -> bool:
        """Whether duplicate records of one paper may be merged into one item.

        They may not if an item has several texts, or if answers point at characters of the text.
        """
        return len(self.content_columns) == 1 and not self.labels.quotes_text

    def class_settings(self) -> dict[str, Any]:
        """Return `labels` and `positive` with the classes' current names, if those settings are in use."""
        names = self.classes.names
        current = {"labels": [*names.values()], "positive": names.get(self.positive or "")}
        return {setting: value for setting, value in current.items() if getattr(self.settings, setting)}

    def candidates(self) -> list[dict[str, Any]]:
        """Return the changes to the settings that `compare` tries in search of a stronger model."""
        multilingual = (self.multilingual.get("model.encoder"), *self.larger[1:])
        larger = self.larger[1:] if self.settings.model.encoder in multilingual else self.larger[:1]
        return [*({"model.encoder": name} for name in larger), {"model.train_layers": TUNED_LAYERS}]

    def check(self) -> None:
        """Raise an error if the settings do not suit the task."""
        settings, columns = self.settings, len(self.content_columns)
        if not self.has_classes and (settings.labels or settings.annotation.descriptions):
            way_out = "Leave out `labels`." if settings.labels else "Use `instructions`, not `descriptions`."
            raise UsageError(f"{self.title} has no classes. {way_out}")
        if settings.questions and settings.task != TABLE_TASK:
            raise UsageError(
                f"{self.title} takes no `questions`. Leave them out, or use `--task {ANSWER_TASK}`."
            )
        if settings.positive and not self.takes_positive:
            raise UsageError(
                f"{self.title} takes no `positive` class, which needs a task with one class for each item. "
                "Leave out `positive`."
            )
        if settings.labels and (dropped := self.classes.absent_from(settings.labels)):
            known = json.dumps(list(self.classes.names.values()), ensure_ascii=False)
            raise AlloopError(
                f"`labels` in alloop.toml lacks {listing(dropped)}. Set it back to {known}, and then use "
                "`alloop classes rename` or `alloop classes merge`."
            )
        if columns > 1 and len(self.source_columns()) != columns:
            raise UsageError(f"{self.title} reads two columns. {self._how_to_name_columns()}")
        refuse(self.conflicts, settings, UsageError, self.title)

    @classmethod
    def rules(cls) -> Rules:
        """Return what the store needs from this task to turn the logged answers into labels."""
        return Rules(cls.content_columns, cls.parts[0].vote, cls.parts[0].merge, cls.parts[0].is_set)

    def source_columns(self) -> list[str]:
        """Return the names that the content columns have in the user's files."""
        return self.settings.data.text_column or list(self.content_columns)

    def read_content(self, table: Table) -> Content:
        """Return the content of each row of a user's file.

        If the task has one text and the settings name several columns, those columns are joined.
        """
        columns = [table.require(name, self._how_to_name_columns()) for name in self.source_columns()]
        if len(columns) == len(self.content_columns):
            return pd.DataFrame(
                dict(zip(self.content_columns, map(table.take, columns), strict=True)), copy=False
            )
        cells = zip(*map(table.strings, columns), strict=True)
        texts = ["\n\n".join(part for part in parts if part.strip()) for parts in cells]
        return pd.DataFrame({self.content_columns[0]: pd.array(texts, dtype="str")})

    def keys(self, content: Content) -> "pd.Series[str]":
        """Return each row's key, which is the same for all copies of an item.

        Differences in spacing are ignored, except in a text that answers point into.
        """
        keys: list[str] = []
        for start in range(0, len(content), KEYED_AT_ONCE):
            *asked, texts = (
                content[name].iloc[start : start + KEYED_AT_ONCE].tolist() for name in self.content_columns
            )
            parts = [
                *(map(tidied, each) for each in asked),
                texts if self.labels.quotes_text else map(tidied, texts),
            ]
            keys += map(content_key, map("\n".join, zip(*parts, strict=True)))
        return pd.Series(keys, content.index, dtype="str")

    def groups(self, content: Content) -> list[str] | None:
        """Return each item's group, which stays on one side of the test split. None means no groups."""
        if self.grouped_by is None:
            return None
        texts = content[self.grouped_by]
        return texts.map({text: digest(tidied(text)) for text in texts.unique()}).tolist()

    def _how_to_name_columns(self) -> str:
        if len(self.content_columns) == 1:
            return "Name the column with the text: `--text-column` at init, or `text_column` in alloop.toml."
        names = " and then ".join(f"the {name}'s" for name in self.content_columns)
        return f"Name {names}: `--text-column` twice at init, or `text_column` in alloop.toml."
