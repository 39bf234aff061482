"""A folder of cached files. Everything in the cache is named, written, checked and erased through this.

Several processes and machines can share a folder, since a file is written whole and never changed. Each
file starts with a checksum, so that a damaged one counts as absent and is made again.
"""

import fnmatch
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from alloop.atomic import replacing
from alloop.hashing import digest
from alloop.notes.training import TrainingNote

VERSION = 2  # Raise this when anything cached is computed differently, so that no older entry is read.
CHECKSUM_BYTES = 4


def entry_name(*made_by: object) -> str:
    """Return the name of a cache entry, given everything that determines its content."""
    return digest(VERSION, *made_by)


class CachedFiles:
    """A folder of files that are each written atomically and checked when they are read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, name: str) -> bytes | None:
        """Return the file's content, or None if it is absent or damaged. A damaged file is deleted."""
        with suppress(OSError):
            with (self.folder / name).open("rb", buffering=0) as file:
                stored, content = file.read(CHECKSUM_BYTES), file.readall()
            if stored == _checksum(content):
                return content
            self.delete(name)
        return None

    def write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # The checksum reveals a file that a power cut left incomplete, so the write need not be flushed.
        with (
            suppress(FileNotFoundError),  # another process has erased the unfinished file
            replacing(self.folder / name, flushed=False) as partial,
            partial.open("wb") as file,
        ):
            file.writelines([_checksum(content), content])

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def names(self, pattern: str) -> list[str]:
        # Unlike `glob`, `listdir` reports a folder that cannot be read, which an erasure must not skip.
        return fnmatch.filter(os.listdir(self.folder), pattern) if self.folder.is_dir() else []  # noqa: PTH208

    def erase(self, pattern: str, is_erased: Callable[[str], bool] = lambda name: True) -> None:
        """Delete the pattern's files that `is_erased` chooses, and all of its unfinished ones."""
        self.erase_unfinished(pattern)
        for name in filter(is_erased, self.names(pattern)):
            self.delete(name)

    def erase_unfinished(self, pattern: str) -> None:
        """Delete the files whose writing was cut off, since they could hold anything."""
        for name in self.names(f".{pattern}.*.partial"):
            self.delete(name)


class BudgetedFiles(CachedFiles):
    """Keeps the files that match a pattern within a budget of bytes, by deleting the least recently used.

    Once the budget is spent, a file is admitted only when one process has had to compute it twice. So a scan
    of a pool that is too large evicts nothing, while the training and test items are admitted because they
    are read again.
    """

    def __init__(self, folder: Path, pattern: str, budget: int) -> None:
        super().__init__(folder)
        self.budget, self._pattern, self._used = budget, pattern, 0
        self.turned_away: set[str] = set()

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """Each file's size by its name, with the least recently used file first."""
        found = []
        for name in self.names(self._pattern):
            with suppress(OSError):  # another process may be deleting it
                status = (self.folder / name).stat()
                found.append((status.st_mtime_ns, name, status.st_size))
        self._used = sum(size for _, _, size in found)
        return {name: size for _, name, size in sorted(found)}

    def read(self, name: str) -> bytes | None:
        if (content := super().read(name)) is not None:
            with suppress(OSError):
                os.utime(self.folder / name)
            if name in self._sizes:
                self._sizes[name] = self._sizes.pop(name)
        return content

    def write(self, name: str, content: bytes) -> None:
        size = CHECKSUM_BYTES + len(content)
        self.delete(name)
        self._shrink_to(self.budget)  # the user may have lowered the budget
        if size > self.budget or (self._used + size > self.budget and name not in self.turned_away):
            if self.budget:
                self.turned_away.add(name)
                TrainingNote.CACHE_FULL.tell(gigabytes=self.budget / 1e9)
            return
        self._shrink_to(self.budget - size)
        super().write(name, content)
        self._sizes[name] = size
        self._used += size

    def delete(self, name: str) -> None:
        size = self._sizes.pop(name, 0)
        self._used -= size
        super().delete(name)

    def _shrink_to(self, size: int) -> None:
        while self._sizes and self._used > size:
            self.delete(next(iter(self._sizes)))


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)
