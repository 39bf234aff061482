"""The way out to annotators, and back."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from alloop.frames import Batch
from alloop.store.log import Entry, Event
from alloop.store.names import Source
from alloop.store.schema import Round, State, StudioLink
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.part import Item


class Channel(ABC):
    name: ClassVar[Source]

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def check(self, snapshot: Snapshot) -> None:
        """Raise `AlloopError` now if a batch could not be sent. Changes nothing anywhere."""

    def open(self, state: State, *, review: bool) -> StudioLink | None:
        """Make a place for a batch. What is returned is stored with the intent to send it."""
        return None

    @abstractmethod
    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        """Deliver these items, in this order, and say where they are.

        They have `key`, `id`, the content, `suggestion`, `annotators`, and what else is `shown`, by name.
        In a review they also have their `ballot`, the values of the answers so far.

        With `again`, an earlier attempt was cut off, and some may have arrived already.
        """

    @abstractmethod
    def collect(self, snapshot: Snapshot) -> list[Entry]:
        """All that annotators have answered. What the log already holds may be repeated."""

    def follow(self, state: State, snapshot: Snapshot) -> None:
        """Catch up with changes to the project since its batches were sent, and note that in `state`."""
        return

    def entry(self, item: Item, event: Event, ref: str, value: str | None = None, **details: Any) -> Entry:
        if value is not None:
            details["label"] = self.task.labels.display(value, item)
        return Entry(item["key"], item["id"], item["round"], event, self.name, ref, value, **details)
