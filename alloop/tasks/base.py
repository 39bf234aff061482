"""A task: what its items hold, and its labels, form, metric and learner. See docs/architecture.md.

Importing a task loads nothing heavy; only `learner` and `loader` do.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.errors import AlloopError, UsageError
from alloop.files.table import Table
from alloop.frames import Content
from alloop.hashing import content_key, digest
from alloop.models.base import Learner, Loader, Need, Resources
from alloop.settings import Settings
from alloop.store.schema import ClassHistory
from alloop.store.snapshot import Rules
from alloop.tasks.classes import Classes
from alloop.tasks.combinations import Conflict, refuse
from alloop.tasks.form import Form
from alloop.tasks.labels import Labels
from alloop.tasks.metric import Metric
from alloop.wording import listing, tidied

KEYED_AT_ONCE = 4096
TUNED_LAYERS = 2


class Task(ABC):
    title: ClassVar[str]  # as a sentence begins
    content_columns: ClassVar[tuple[str, ...]] = ("text",)  # of several, the others ask about the last
    grouped_by: ClassVar[str | None] = None
    has_classes: ClassVar[bool] = True
    parts: ClassVar[tuple[type[Labels], type[Form], type[Metric]]]
    default_strategy: str
    default_select: str
    provides: tuple[Need, ...] = ()  # to strategies, besides samples
    conflicts: ClassVar[tuple[Conflict, ...]] = ()  # the settings that its model cannot work with
    takes_positive: ClassVar[bool] = False
    multilingual: ClassVar[Mapping[str, Any]] = {}  # the settings that replace `auto` for other languages
    # For `compare`: a larger encoder for English, and one for other languages.
    larger: ClassVar[tuple[str, ...]] = ()
    reads_whole_texts: ClassVar[bool] = False  # its encoder gives a vector for each, which `search` can use
    paid_by_word: ClassVar[bool] = False  # then the curve is drawn against words too

    def __init__(
        self, settings: Settings, classes: dict[str, str], history: ClassHistory | None = None
    ) -> None:
        """`classes` is the project's own table of id to name, which reading labels may extend."""
        labels, form, metric = self.parts
        self.settings = settings
        self.classes = Classes(
            classes, history or ClassHistory(), labels.unusable_names, labels.can_fit_no_class
        )
        shared = settings, self.classes, self.content_columns
        self.labels, self.form, self.metric = labels(*shared), form(*shared), metric(*shared)
        self.check()
        self.classes.declare(settings.labels)

    @abstractmethod
    def learner(self, resources: Resources) -> Learner: ...

    def loader(self, resources: Resources, folder: Path) -> Loader:
        """What loads the model in `folder`. Override it to predict without importing the learner."""
        return self.learner(resources)

    @staticmethod
    @abstractmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        """Generated, labelled rows for `alloop demo`, laid out as a user's file would be."""

    @property
    def positive(self) -> str | None:
        """The id of the class that matters, if one is set."""
        return self.classes.positive(self.settings.positive) if self.settings.positive else None

    @property
    def takes_papers(self) -> bool:
        """Whether one record of a paper can stand for another, as it cannot where answers point into it."""
        return len(self.content_columns) == 1 and not self.labels.quotes_text

    def class_settings(self) -> dict[str, Any]:
        """The settings in use that name classes, with the names that the classes have now."""
        names = self.classes.names
        current = {"labels": [*names.values()], "positive": names.get(self.positive or "")}
        return {setting: value for setting, value in current.items() if getattr(self.settings, setting)}

    def candidates(self) -> list[dict[str, Any]]:
        """Changes to the settings that may give a stronger model."""
        multilingual = (self.multilingual.get("model.encoder"), *self.larger[1:])
        larger = self.larger[1:] if self.settings.model.encoder in multilingual else self.larger[:1]
        return [*({"model.encoder": name} for name in larger), {"model.train_layers": TUNED_LAYERS}]

    def check(self) -> None:
        """Refuse settings that do not suit the task."""
        settings, columns = self.settings, len(self.content_columns)
        if not self.has_classes and (settings.labels or settings.annotation.descriptions):
            way_out = "Leave out `labels`." if settings.labels else "Use `instructions`, not `descriptions`."
            raise UsageError(f"{self.title} has no classes. {way_out}")
        if settings.positive and not self.takes_positive:
            raise UsageError(
                f"{self.title} takes no `positive` class, which needs one class for each item. Leave it out."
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
        return Rules(cls.content_columns, cls.parts[0].vote, cls.parts[0].merge, cls.parts[0].is_set)

    def source_columns(self) -> list[str]:
        """The names that the content has in the user's files."""
        return self.settings.data.text_column or list(self.content_columns)

    def read_content(self, table: Table) -> Content:
        """A row for each of the table's. Several columns that are named for one text are joined."""
        columns = [table.require(name, self._how_to_name_columns()) for name in self.source_columns()]
        if len(columns) == len(self.content_columns):
            return pd.DataFrame(
                dict(zip(self.content_columns, map(table.take, columns), strict=True)), copy=False
            )
        cells = zip(*map(table.strings, columns), strict=True)
        texts = ["\n\n".join(part for part in parts if part.strip()) for parts in cells]
        return pd.DataFrame({self.content_columns[0]: pd.array(texts, dtype="str")})

    def keys(self, content: Content) -> "pd.Series[str]":
        """Equal for copies. Spacing does not count, but in a text that answers point into."""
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
        """What must stay on one side of the train and test split, besides copies: what is asked about."""
        if self.grouped_by is None:
            return None
        texts = content[self.grouped_by]
        return texts.map({text: digest(tidied(text)) for text in texts.unique()}).tolist()

    def _how_to_name_columns(self) -> str:
        if len(self.content_columns) == 1:
            return "Name the one with the text: `--text-column` at init, or `text_column` in alloop.toml."
        names = " and then ".join(f"the {name}'s" for name in self.content_columns)
        return f"Name {names}: `--text-column` twice at init, or `text_column` in alloop.toml."
