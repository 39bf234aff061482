"""Tells a run of `suggest`, which holds no lock, about the items that `remove` erases meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager

from alloop.frames import among
from alloop.store.folder import Folder
from alloop.store.pool import Pool
from alloop.store.schema import STATE
from alloop.store.snapshot import Snapshot
from alloop.store.state import read_state


class Removals:
    """Follows the removals after a snapshot. It is consulted for every request, so it reads very little."""

    def __init__(self, folder: Folder, snapshot: Snapshot) -> None:
        self._folder, self._keys = folder, snapshot.items["key"]
        self._stored_state, self._count, self._removed = b"", snapshot.state.removals, set[str]()

    @contextmanager
    def held_still(self) -> Iterator[set[str]]:
        """Yield the keys of the items that have been removed. No removal can commit during the block."""
        with self._folder.reading() as view:
            if (stored := view.path(STATE).read_bytes()) != self._stored_state:
                self._stored_state, count = stored, read_state(view)[0].removals
                if count != self._count:
                    self._count = count
                    self._removed = set(self._keys[~among(self._keys, Pool(view).rows["key"])])
            yield self._removed

    def since(self, snapshot: Snapshot) -> bool:
        """Say whether anything has been removed since this snapshot was taken."""
        with self.held_still():
            return self._count != snapshot.state.removals
