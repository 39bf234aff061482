"""Feature vectors on disk, keyed by text, in shards that are only added.

Several projects and processes can share a folder. A shard's name is its checksum; one that fails it is
dropped, and its items are encoded again.
"""

import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from alloop.atomic import replacing


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[int, int] = {}  # key -> shard << 32 | row
        self._shards: list[Path] = []
        for path in sorted(folder.glob("*.npy")):
            if path.name == _name(path):
                self._register(path)
            else:
                path.unlink(missing_ok=True)

    def __contains__(self, key: int) -> bool:
        return key in self._places

    def add(self, keys: list[int], vectors: NDArray[np.float32], cut: NDArray[np.bool_]) -> None:
        rows = np.empty(len(keys), [("key", "<u8"), ("cut", "?"), ("vector", "<f2", vectors.shape[1:])])
        rows["key"], rows["cut"], rows["vector"] = keys, cut, vectors
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / _name(rows)
        with replacing(path) as partial, partial.open("wb") as file:
            np.save(file, rows)
        self._register(path)

    def get(self, keys: list[int]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The vectors, and for each whether its text was cut. Every key must be present."""
        shards, rows = np.divmod(np.array([self._places[key] for key in keys]), 2**32)
        found = np.concatenate(
            [_open(self._shards[shard])[rows[shards == shard]] for shard in np.unique(shards)]
        )
        found = found[np.argsort(np.argsort(shards, kind="stable"))]
        return found["vector"].astype(np.float32), found["cut"]

    def _register(self, path: Path) -> None:
        first = len(self._shards) << 32
        self._shards.append(path)
        self._places.update((key, first + row) for row, key in enumerate(_open(path)["key"].tolist()))


def _open(path: Path) -> NDArray[np.void]:
    rows: NDArray[np.void] = np.load(path, mmap_mode="r")
    return rows


def _name(shard: Path | NDArray[np.void]) -> str:
    try:
        rows = _open(shard) if isinstance(shard, Path) else shard
        return f"{int(rows['key'][0]):016x}-{zlib.crc32(rows.data):08x}.npy"
    except Exception:  # a damaged header fails in many ways, and all mean the same here
        return ""
