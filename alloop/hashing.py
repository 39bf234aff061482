"""Hashes that are the same on every machine and in every version, because stored projects depend on them."""

from collections.abc import Iterable
from hashlib import blake2b, file_digest
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def digest(*parts: object) -> str:
    """Return sixteen hex digits that identify the parts."""
    return blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).hexdigest()


def digests(texts: Iterable[str]) -> NDArray[np.uint64]:
    """Return each text's `digest` as a number."""
    joined = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in texts])
    return np.frombuffer(joined, ">u8").astype(np.uint64)


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def content_key(identity: str) -> str:
    """Return the key that an item's copies share. The letter stops spreadsheets reading it as a number."""
    return "x" + digest(identity)


def uniform(seed: int, purpose: str, keys: Iterable[str]) -> NDArray[np.float64]:
    """Return a pseudo-random number in [0, 1) for each key, independent between seeds and purposes."""
    return (digests(f"{seed}\x1f{purpose}\x1f{key}" for key in keys) >> np.uint64(11)) / 2**53


def quick_uniform(seed: int, purpose: str, keys: "pd.Series[str]") -> NDArray[np.float64]:
    """Do what `uniform` does, fast enough for a whole pool.

    It uses pandas' hash, which may change between versions, so nothing stored may depend on it.
    """
    hashes = pd.util.hash_array(keys.to_numpy(object), hash_key=digest(seed, purpose), categorize=False)
    return ((hashes >> np.uint64(12)) + 0.5) / 2**52


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a seed for one use of randomness, so that different uses do not disturb each other."""
    return int(digest(seed, *purpose), 16) >> 33
