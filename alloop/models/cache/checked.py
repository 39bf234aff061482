"""Checksums. Files in the cache carry their own, so that a damaged one is made again."""

import hashlib
import zlib
from pathlib import Path

from alloop.atomic import replacing

CHECKSUM_BYTES = 4
ENCODERS = "encoders"  # the folder of converted networks and tokenizers


def checksum(payload: bytes | memoryview) -> bytes:
    return zlib.crc32(payload).to_bytes(CHECKSUM_BYTES)


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checked(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines([checksum(payload), payload])


def read_checked(path: Path) -> bytes | None:
    """None if the file is absent or damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            stored, payload = file.read(CHECKSUM_BYTES), file.readall()
    except OSError:
        return None
    return payload if stored == checksum(payload) else None
