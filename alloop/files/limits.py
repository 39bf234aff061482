"""Limits on what a file may hold. Each is far above real use, and docs/files.md states it."""

from pathlib import Path

from alloop.errors import AlloopError

MAX_TEXT = 1_000_000  # characters in a text, an id or a label
MAX_COLUMNS = 5000
MAX_NESTING = 30  # lists and objects within one value
MAX_UNPACKED = 2_000_000_000  # bytes
MAX_PACKING_RATIO = 200  # text compresses to about a quarter, and to a fiftieth where contexts repeat
ALWAYS_UNPACKED = 100_000_000  # bytes, whatever the ratio


def unpacking_limit(path: Path) -> int:
    """Return the number of bytes to which this compressed file may unpack."""
    return min(MAX_UNPACKED, max(ALWAYS_UNPACKED, MAX_PACKING_RATIO * path.stat().st_size))


def too_large(path: Path, way_out: str) -> AlloopError:
    """Build the error for a compressed file that unpacks to more than its `unpacking_limit`."""
    limit = unpacking_limit(path) // 10**6
    return AlloopError(f"{path} unpacks to over {limit:,} MB, the limit for a file of its size. {way_out}")


def check_columns(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AlloopError(
            f"{path} has {columns:,} columns, and alloop takes up to {MAX_COLUMNS:,}. "
            "Give each item a row, and delete the columns that you don't need."
        )


def too_deep(where: str) -> AlloopError:
    return AlloopError(
        f"{where} nests lists or objects more than {MAX_NESTING} deep. Flatten that field, or delete it."
    )
