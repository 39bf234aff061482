"""Each token's frozen state on disk, a file for each window, within a budget.

Once the budget is spent, a window is admitted only when one process has had to compute it twice. So a scan
of a pool that does not fit pushes nothing out, while training and test items, read again and again, get in.

A file's name starts with a hash of the item that the window was cut from. That is how `remove` finds an
item's files, whichever encoder and window size made them.
"""

import os
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from alloop.hashing import digest
from alloop.models.cache.checked import CHECKSUM_BYTES, checksum

TOKENS = "tokens"  # in the cache
SUFFIX = ".f16"
GIGABYTE = 10**9
_SPACING = re.compile(r"\W+")


def source_of(*texts: str) -> str:
    """Names an item by its letters and digits, since tasks join its texts in different ways."""
    return digest(_SPACING.sub("", "".join(texts)))


def window_keys(made_by: object, windows: Sequence[list[int]], sources: Sequence[str]) -> list[str]:
    """`made_by` says how the states are computed. `sources` is empty, or has one for each window."""
    named = zip(sources or [""] * len(windows), windows, strict=True)
    return [f"{source}-{digest(made_by, *tokens)}" for source, tokens in named]


def erase_states(cache: Path, sources: Iterable[str]) -> None:
    """Delete the files of these items, and any file whose name does not say which item it is from."""
    erased = {*sources, ""}
    for path in list((cache / TOKENS).glob(f"*{SUFFIX}")):
        if path.name.rpartition("-")[0] in erased:
            path.unlink(missing_ok=True)


class TokenCache:
    def __init__(self, cache: Path, budget: int) -> None:
        """`budget` is in bytes, and covers every encoder that uses the `cache` folder."""
        self.root, self._folder, self._budget = cache, cache / TOKENS, budget
        self._used = 0
        self.turned_away: set[str] = set()

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """By key, the least recently used first."""
        found = []
        for path in self._folder.glob(f"*{SUFFIX}"):
            with suppress(OSError):  # another process may be dropping it
                status = path.stat()
                found.append((status.st_mtime_ns, path.stem, status.st_size))
        self._used = sum(size for _, _, size in found)
        return {key: size for _, key, size in sorted(found)}

    def get(self, key: str, tokens: int) -> NDArray[np.float16] | None:
        """(tokens, width), or None if it is absent or damaged."""
        path = self._path(key)
        try:
            stored = np.fromfile(path, np.uint8)
        except OSError:
            return None
        payload = stored[CHECKSUM_BYTES:]
        if not len(payload) or stored[:CHECKSUM_BYTES].tobytes() != checksum(payload.data):
            self._drop(key)
            return None
        with suppress(OSError):
            os.utime(path)
        if key in self._sizes:
            self._sizes[key] = self._sizes.pop(key)
        return payload.view("<f2").reshape(tokens, -1)

    def put(self, key: str, states: NDArray[np.float16]) -> None:
        payload = states.astype("<f2").tobytes()
        size = CHECKSUM_BYTES + len(payload)
        self._drop(key)
        self._shrink_to(self._budget)  # the user may have lowered it
        if size > self._budget or (self._used + size > self._budget and key not in self.turned_away):
            self.turned_away.add(key)
            return
        self._shrink_to(self._budget - size)
        self._folder.mkdir(parents=True, exist_ok=True)
        # Not forced onto the disk, which would take longer than the write: the checksum finds a torn file.
        partial = self._path(key + secrets.token_hex(4))
        partial.write_bytes(checksum(payload) + payload)
        partial.replace(self._path(key))
        self._sizes[key] = size
        self._used += size

    def notes(self) -> list[str]:
        full = self.turned_away and self._budget
        self.turned_away = set()
        note = (
            "The cache is full, so some items will be encoded again. "
            f"Raise `cache_gb` in alloop.toml, now {self._budget / GIGABYTE:g}, to save that time."
        )
        return [note] if full else []

    def _shrink_to(self, size: int) -> None:
        while self._sizes and self._used > size:
            self._drop(next(iter(self._sizes)))

    def _drop(self, key: str) -> None:
        size = self._sizes.pop(key, 0)
        self._used -= size
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{SUFFIX}"
