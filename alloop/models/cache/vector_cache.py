"""Feature vectors on disk, keyed by text, in shards that are added whole and never changed.

Several projects, processes and machines can share a folder. A shard holds a checksum, then its keys, whether
each text was cut, and the vectors. One that fails its checksum is dropped, and its items are encoded again.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alloop.hashing import digest, digests
from alloop.models.cache.checked import CHECKSUM_BYTES, read_checked, write_checked

Keys = NDArray[np.uint64]

VECTORS = "vectors"  # in the cache, with a folder for each way of making them
LISTING_SHARE = 0.01  # of the time, the most that goes on looking for other processes' shards
_NAME = re.compile(r"[0-9a-f]{16}-([1-9][0-9]{0,5})\.shard")  # with the number of its items


class Found(NamedTuple):
    places: NDArray[np.int64]  # among the keys that were asked for
    vectors: NDArray[np.float16]
    cut: NDArray[np.bool_]


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._forget()

    def _forget(self) -> None:
        self._shards: list[str] = []
        # Sorted keys, each with its shard << 32 | row. A few runs of falling length keep additions cheap.
        self._runs: list[tuple[Keys, NDArray[np.int64]]] = []
        self._next_listing = -np.inf

    def add(self, keys: Keys, vectors: NDArray[np.float16 | np.float32], cut: NDArray[np.bool_]) -> None:
        name = f"{digest(keys.tobytes())}-{len(keys)}.shard"
        parts = [keys.astype("<u8"), cut.astype("?"), vectors.astype("<f2")]
        write_checked(self._folder / name, b"".join(part.tobytes() for part in parts))
        self._register(name, keys)

    def erase(self, keys: Keys) -> None:
        """Replace each shard that has any of these keys with one that has only its other items."""
        for path in list(self._folder.iterdir()):
            # A search, so that it also finds a partial file whose writing was cut off.
            if not (name := _NAME.search(path.name)):
                continue
            try:
                stored = _stored_keys(path, size := _size(name[0]))
            except FileNotFoundError:  # another process has dropped it
                continue
            if (kept := ~np.isin(stored, keys)).all():
                continue
            payload = read_checked(path)
            path.unlink(missing_ok=True)  # first, so that a full disk loses the others and not the erasure
            if payload and kept.any():
                with suppress(OSError):
                    self.add(stored[kept], *_rows(payload, size, np.flatnonzero(kept)))
        self._forget()

    def get(self, keys: Keys) -> list[Found]:
        """Those that are here, shard by shard."""
        places = self._places(keys)
        if (places < 0).any() and monotonic() >= self._next_listing:
            self._list()
            places = self._places(keys)
        found, present = [], np.flatnonzero(places >= 0)
        present = present[places[present].argsort()]
        shards, starts = np.unique(places[present] >> 32, return_index=True)
        for shard, wanted in zip(shards, np.split(present, starts)[1:], strict=True):
            name = self._shards[shard]
            if (payload := read_checked(self._folder / name)) is None:
                (self._folder / name).unlink(missing_ok=True)
                continue
            found.append(Found(wanted, *_rows(payload, _size(name), places[wanted] & 0xFFFFFFFF)))
        if len(found) < len(shards):
            self._forget()
        return found

    def _places(self, keys: Keys) -> NDArray[np.int64]:
        places = np.full(len(keys), -1)
        for known, where in self._runs:
            at = known.searchsorted(keys).clip(max=len(known) - 1)
            places = np.where(known[at] == keys, where[at], places)
        return places

    def _list(self) -> None:
        started = monotonic()
        names = set(filter(_NAME.fullmatch, os.listdir(self._folder))) if self._folder.is_dir() else set()  # noqa: PTH208
        if not names.issuperset(self._shards):
            self._forget()
        self._next_listing = started + (monotonic() - started) / LISTING_SHARE
        for name in sorted(names.difference(self._shards)):
            with suppress(OSError):  # another process may be dropping it
                self._register(name, _stored_keys(self._folder / name, _size(name)))

    def _register(self, name: str, keys: Keys) -> None:
        places = (len(self._shards) << 32) + np.arange(len(keys))
        self._shards.append(name)
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            earlier_keys, earlier_places = self._runs.pop()
            keys, places = np.concatenate([earlier_keys, keys]), np.concatenate([earlier_places, places])
        if len(keys):
            order = keys.argsort(kind="stable")
            self._runs.append((keys[order], places[order]))


def _size(name: str) -> int:
    return int(name.removesuffix(".shard").partition("-")[2])


def _stored_keys(path: Path, size: int) -> Keys:
    return np.fromfile(path, "<u8", size, offset=CHECKSUM_BYTES)


def _rows(
    payload: bytes, size: int, rows: NDArray[np.int64]
) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
    """The vectors at these rows of a shard, and whether their texts were cut."""
    vectors = np.frombuffer(payload, "<f2", offset=9 * size).reshape(size, -1)
    return vectors[rows], np.frombuffer(payload, "?", size, 8 * size)[rows]


def erase_vectors(cache: Path, texts: Iterable[str]) -> None:
    """Erase the vectors of these texts, whichever encoder made them."""
    keys = digests(texts)
    for folder in filter(Path.is_dir, (cache / VECTORS).glob("*")):
        VectorCache(folder).erase(keys)
