"""The interface through which batches go to annotators and their answers come back."""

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
        """Prepare a place for a batch, and return its link. The link is stored before the batch is sent."""
        return None

    @abstractmethod
    def send(self, items: Batch, round_: Round, *, again: bool) -> str:
        """Deliver the items in this order, and return a description of where they are.

        The items have the columns `key`, `id`, the content, `suggestion`, `annotators` and `shown`, which
        holds the other fields that annotators see. In a review they also have `ballot`, the values of the
        answers so far. If any suggestion rests on a passage, they have `passage`, which may be blank.

        `again` means that an earlier attempt was interrupted, so some items may have arrived already.
        """

    @abstractmethod
    def collect(self, snapshot: Snapshot) -> list[Entry]:
        """Return everything that annotators have answered, including what the log may already have."""

    def follow(self, state: State, snapshot: Snapshot) -> None:
        """Apply the changes made to the project since its batches were sent, and record that in `state`."""
        return

    def entry(self, item: Item, ref: str, value: str | None, annotator: str | None) -> Entry:
        """Build the log entry for an answer that came through this channel. A `value` of None is a skip."""
        if value is None:
            return entry_for(item, self.name, ref, Event.SKIP, annotator=annotator)
        label = self.task.labels.display(value, item)
        return entry_for(item, self.name, ref, Event.LABEL, value=value, label=label, annotator=annotator)


def entry_for(item: Item, source: Source, ref: str, event: Event, **details: Any) -> Entry:
    """Build a log entry about an item, which must have the `round` that sent it."""
    return Entry(item["key"], item["id"], item["round"], event, source, ref, **details)
