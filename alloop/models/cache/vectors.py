"""Finds a text's vector among millions, which are cached in shards of many texts each.

A shard holds its texts' keys, then whether each text was cut, and then the vectors. Only the keys are kept in
memory. If a shard is damaged, its texts are encoded again.

A text can have several vectors, one for each of its passages. They are then consecutive rows with the same
key, so that erasing the text erases them all.
"""

import re
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alloop.hashing import digest
from alloop.models.cache.files import CHECKSUM_BYTES, CachedFiles

Keys = NDArray[np.uint64]

LISTING_SHARE = 0.01  # the largest share of the time that is spent looking for other processes' shards
_NAME = re.compile(r"[0-9a-f]{16}-([1-9][0-9]{0,5})\.shard")  # the group is the number of items


class Found(NamedTuple):
    """The vectors that one shard holds for some of the keys that were asked for."""

    places: NDArray[np.int64]  # the positions among the keys that were asked for, one for each vector
    vectors: NDArray[np.float16]
    cut: NDArray[np.bool_]


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._files = CachedFiles(folder)
        self._forget()

    def _forget(self) -> None:
        self._shards: list[str] = []
        # Each run is an array of sorted keys, with `shard << 32 | row` for each key. Keeping a few runs of
        # decreasing length, as a log-structured merge tree does, makes additions cheap.
        self._runs: list[tuple[Keys, NDArray[np.int64]]] = []
        self._next_listing = -np.inf

    def add(self, keys: Keys, vectors: NDArray[np.float16 | np.float32], cut: NDArray[np.bool_]) -> None:
        name = f"{digest(keys.tobytes())}-{len(keys)}.shard"
        parts = [keys.astype("<u8"), cut.astype("?"), vectors.astype("<f2")]
        self._files.write(name, b"".join(part.tobytes() for part in parts))
        self._register(name, keys)

    def erase(self, keys: Keys) -> None:
        """Replace each shard that has any of these keys with one that has only its other items."""
        self._files.erase_unfinished("*.shard")
        for name in filter(_NAME.fullmatch, self._files.names("*.shard")):
            size, content = _size(name), self._files.read(name)
            stored = np.frombuffer(content, "<u8", size) if content else keys[:0]
            kept = np.flatnonzero(~np.isin(stored, keys))
            if len(kept) < size:
                # The shard is deleted first, so that the erasure holds even if the disk is too full to write
                # the rest.
                self._files.delete(name)
                if content and len(kept):
                    with suppress(OSError):
                        self.add(stored[kept], *_rows(content, size, kept))
        self._forget()

    def get(self, keys: Keys) -> list[Found]:
        """Return the vectors of those keys that are cached, grouped by shard."""
        places = self._places(keys)
        if (places < 0).any() and monotonic() >= self._next_listing:
            self._list()
            places = self._places(keys)
        found, present = [], np.flatnonzero(places >= 0)
        present = present[places[present].argsort()]
        shards, starts = np.unique(places[present] >> 32, return_index=True)
        for shard, wanted in zip(shards, np.split(present, starts)[1:], strict=True):
            name = self._shards[shard]
            if content := self._files.read(name):
                size, rows = _size(name), places[wanted] & 0xFFFFFFFF
                edges = np.append(_firsts(np.frombuffer(content, "<u8", size)), size)
                lengths = edges[edges.searchsorted(rows, "right")] - rows
                rows = (rows - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
                found.append(Found(wanted.repeat(lengths), *_rows(content, size, rows)))
        if len(found) < len(shards):
            self._forget()
        return found

    def _places(self, keys: Keys) -> NDArray[np.int64]:
        """Return `shard << 32 | row` for each key, or -1 where the key is unknown."""
        places = np.full(len(keys), -1)
        for known, where in self._runs:
            at = known.searchsorted(keys).clip(max=len(known) - 1)
            places = np.where(known[at] == keys, where[at], places)
        return places

    def _list(self) -> None:
        """Register the shards that other processes have added."""
        started = monotonic()
        names = set(filter(_NAME.fullmatch, self._files.names("*.shard")))
        if not names.issuperset(self._shards):
            self._forget()
        self._next_listing = started + (monotonic() - started) / LISTING_SHARE
        for name in sorted(names.difference(self._shards)):
            with suppress(OSError):  # another process may be deleting it
                keys = np.fromfile(self._files.folder / name, "<u8", _size(name), offset=CHECKSUM_BYTES)
                self._register(name, keys)

    def _register(self, name: str, keys: Keys) -> None:
        rows = _firsts(keys)
        keys, places = keys[rows], (len(self._shards) << 32) + rows
        self._shards.append(name)
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            earlier_keys, earlier_places = self._runs.pop()
            keys, places = np.concatenate([earlier_keys, keys]), np.concatenate([earlier_places, places])
        if len(keys):
            order = keys.argsort(kind="stable")
            self._runs.append((keys[order], places[order]))


def _firsts(keys: Keys) -> NDArray[np.int64]:
    """Return the row at which each text's vectors start."""
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])


def _size(name: str) -> int:
    return int(name.removesuffix(".shard").partition("-")[2])


def _rows(
    content: bytes, size: int, rows: NDArray[np.int64]
) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
    """Return the vectors at these rows of a shard, and whether their texts were cut."""
    vectors = np.frombuffer(content, "<f2", offset=9 * size).reshape(size, -1)
    return vectors[rows], np.frombuffer(content, "?", size, 8 * size)[rows]
