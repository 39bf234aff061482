"""The way out to annotators, and back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from alloop.frames import Batch
from alloop.store.log import Entry, Event
from alloop.store.names import Source
from alloop.store.schema import Round, State, StudioLink
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.wording import count, listing


@dataclass
class Collected:
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def older_copy_note(task: Task, ids: Sequence[str]) -> str:
    return (
        f"Kept the corrections and later answers for {count(len(ids), 'item')} (id {listing(ids, 3)}): the "
        "file has what they replaced, as an older copy would. To go back to that, `alloop add` a file of "
        f"just those rows' `id` and `{task.labels.column}`."
    )


def excluded_note(answers: int) -> str:
    return f"Left out {count(answers, 'answer')} that came from annotators who are `excluded`."


class Channel(ABC):
    name: ClassVar[Source]

    def __init__(self, task: Task) -> None:
        self.task = task
        self.notes: list[str] = []  # what `open` and `follow` have to tell the user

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
    def collect(self, snapshot: Snapshot) -> Collected:
        """All that annotators have answered. What the log already holds may be repeated."""

    def follow(self, state: State, snapshot: Snapshot) -> None:
        """Catch up with changes to the project since its batches were sent, and note that in `state`."""
        return

    def entry(self, item: Item, event: Event, ref: str, value: str | None = None, **details: Any) -> Entry:
        if value is not None:
            details["label"] = self.task.labels.display(value, item)
        return Entry(item["key"], item["id"], item["round"], event, self.name, ref, value, **details)
