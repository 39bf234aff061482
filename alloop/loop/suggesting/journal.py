"""Keeps a language model's answers from the moment that they come until they are stored.

`suggest` does not hold the project's write lock while it asks, and rewriting the table of suggestions for
each answer would be slow. So it appends each answer to a journal, and stores the journal in one commit when
it ends. If it is killed, or the project is busy then, the next command that changes the project does that.

A journal is read and written only inside `Folder.reading`, which no other process can enter meanwhile. So
`remove` can erase an item from the journal of a run that is still going on.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import cast

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from alloop.atomic import replacing
from alloop.errors import PassingError
from alloop.frames import among
from alloop.hashing import digest
from alloop.loop.store import Store
from alloop.store.folder import LOCK_WAIT_SECONDS, Folder
from alloop.store.schema import AskedSource
from alloop.store.snapshot import Snapshot
from alloop.store.suggestions import write_suggestions, write_unusable
from alloop.wording import fold, tidied

JOURNALS = ".alloop/answers"


class Outcome(StrEnum):
    """What became of a request."""

    ANSWERED = "answered"
    UNUSABLE = "unusable"  # It gave no valid answer, and the same server would give none again.
    FAILED = "failed"  # It met a temporary error, so a later run asks again.


class Entry(BaseModel, frozen=True):
    """One line of a journal. It is about one item's request, unless it has no `outcome`."""

    model: str
    prompt: str
    outcome: Outcome | None = None
    key: str | None = None  # None once the item has been removed. The entry then only counts the tokens.
    value: str | None = None
    last_class: int | None = None  # the id of the last class that the prompt could name
    confidence: float | None = None
    for_checking: bool = False
    cause: str | None = None  # what the item is set aside for, if it is. See `retries`.
    reopens: str | None = None  # Items that were set aside for this cause before are missing again.
    requests: int = 1
    tokens_in: int = 0
    tokens_out: int = 0
    released: list[str] = []  # the keys of the items whose answers have stopped being `for_checking`

    def without(self, keys: Collection[str]) -> "Entry":
        """Return a copy that says nothing about these items."""
        erased = dict.fromkeys(["key", "value", "confidence"]) if self.key in keys else {}
        released = [key for key in self.released if key not in keys]
        return self.model_copy(update={**erased, "released": released})


class Journal:
    """The answers of one language model to one prompt that are not in the project's tables yet."""

    def __init__(self, folder: Folder, model: str, prompt: str) -> None:
        self._folder, self.model, self.prompt = folder, model, prompt
        self._name = f"{JOURNALS}/{digest(model, prompt)}.jsonl"
        self._path = folder.root / self._name

    @contextmanager
    def owned(self, *, wait: bool = True) -> Iterator[None]:
        """Keep every other command from adding to this journal or storing it, during the block."""
        lock = FileLock(self._path.with_suffix(".lock"), timeout=LOCK_WAIT_SECONDS if wait else 0)
        try:
            lock.acquire()
        except Timeout:
            raise PassingError(
                f"Another alloop command is asking {self.model!r} about this project's items.",
                "Wait for it, then try again.",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def entries(self) -> list[Entry]:
        with self._folder.reading():
            return _read(self._path)

    def append(self, entry: Entry) -> None:
        # Each line starts with its line break, so that one which a crash cut short cannot spoil the next.
        with self._folder.reading(), self._path.open("ab") as file:
            file.write(_line(entry))
            file.flush()
            os.fsync(file.fileno())

    def source_in(self, snapshot: Snapshot) -> str:
        """Return the name of the source that these answers belong to, which may not exist yet.

        A new source is named after its model. It gets a number if another prompt or a file has that name.
        """
        for name, source in snapshot.state.asked.items():
            if (source.model, source.prompt) == (self.model, self.prompt):
                return name
        taken = set(map(fold, [*snapshot.state.asked, *snapshot.suggestions["source"].unique()]))
        names = (tidied(self.model) + (f" ({number})" if number > 1 else "") for number in count(1))
        return next(name for name in names if fold(name) not in taken)

    def applied_to(self, snapshot: Snapshot) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the source's rows of `suggestions` and of `unusable` as they are once this is stored."""
        entries, source = self.entries(), self.source_in(snapshot)
        columns = {
            "key": "str",
            "value": "str",
            "confidence": "float64",
            "for_checking": "bool",
            "cause": "str",
        }
        new = pd.DataFrame(map(vars, entries), columns=[*columns, "outcome", "last_class"]).astype(columns)
        for last_class, own in new.dropna(subset="value").groupby("last_class")["value"]:
            new.loc[own.index, "value"] = snapshot.silent_after(own, int(cast("int", last_class)))
        new = new[among(new["key"], snapshot.items["key"])].assign(source=source)

        def extended(stored: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
            """Join the rows, and index each by its line in the journal. Stored rows come before all lines."""
            own = stored[stored["source"] == source]
            return pd.concat([own.set_axis([-1] * len(own)), added[stored.columns]])

        # A stored answer wins. It can only have come from `add --suggestions` after the run began.
        answers = extended(snapshot.suggestions, new[new["outcome"] == Outcome.ANSWERED])
        answers = answers.drop_duplicates("key", ignore_index=True)
        released = among(answers["key"], [key for entry in entries for key in entry.released])
        answers = answers.assign(for_checking=answers["for_checking"] & ~released)

        unusable = extended(
            snapshot.unusable, new[(new["outcome"] == Outcome.UNUSABLE) | new["cause"].notna()]
        )
        unusable = unusable.drop_duplicates("key", keep="last")
        for line, entry in enumerate(entries):
            if entry.reopens:
                unusable = unusable[(unusable["cause"] != entry.reopens) | (unusable.index > line)]
        return answers, unusable[~among(unusable["key"], answers["key"])].reset_index(drop=True)

    def store(self) -> str | None:
        """Move the entries into the project's tables, and return their source's name if there were any.

        The journal must be `owned`. This raises `PassingError` if another command is changing the project.
        """
        if not (entries := self.entries()):
            return None
        with self._folder.writing():
            store = Store(self._folder)
            snapshot, name = store.snapshot, self.source_in(store.snapshot)
            answers, unusable = self.applied_to(snapshot)
            old_answers, old_unusable = snapshot.suggestions, snapshot.unusable
            with store.change() as change:
                others = old_answers[old_answers["source"] != name]
                write_suggestions(change, store.state, pd.concat([others, answers]))
                if len(unusable) or len(old_unusable):
                    others = old_unusable[old_unusable["source"] != name]
                    write_unusable(change, pd.concat([others, unusable]))
                totals = store.state.asked.setdefault(name, AskedSource(model=self.model, prompt=self.prompt))
                add_up(totals, entries)
                change.removals.append(self._name)  # It goes in the same commit, so no token counts twice.
        return name


def add_up(totals: AskedSource, entries: Sequence[Entry]) -> None:
    """Add the entries' requests and tokens to the totals."""
    for entry in entries:
        totals.requests += entry.requests if entry.outcome else 0
        totals.unusable += entry.outcome == Outcome.UNUSABLE
        totals.failed += entry.outcome == Outcome.FAILED
        totals.tokens_in += entry.tokens_in
        totals.tokens_out += entry.tokens_out


def store_left_answers(folder: Folder) -> None:
    """Store the journals that earlier runs left behind. A running command's journal is left to it."""
    for path in sorted((folder.root / JOURNALS).glob("*.jsonl")):
        with folder.reading():
            entries = _read(path)
        if entries:
            journal = Journal(folder, entries[0].model, entries[0].prompt)
            with suppress(PassingError), journal.owned(wait=False):
                journal.store()


def erase_from_journals(folder: Folder, keys: Collection[str]) -> None:
    """Erase these items from every journal, including those of runs that are still going on."""
    journals, gone = folder.root / JOURNALS, set(keys)
    with folder.reading():
        for path in journals.glob(".*.partial"):  # An interrupted erasure leaves such a copy.
            path.unlink()
        for path in journals.glob("*.jsonl"):
            with replacing(path) as partial:
                partial.write_bytes(b"".join(_line(entry.without(gone)) for entry in _read(path)))


def _line(entry: Entry) -> bytes:
    return b"\n" + entry.model_dump_json(exclude_defaults=True).encode()


def _read(path: Path) -> list[Entry]:
    entries = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValidationError):  # The line is empty, or a crash cut it short.
            entries.append(Entry.model_validate_json(line))
    return entries
