"""How much a file may hold. Each limit is far above real use, and docs/files.md states it."""

from pathlib import Path

from alloop.errors import AlloopError

MAX_TEXT = 1_000_000  # characters in a text, an id or a label
MAX_COLUMNS = 5000
MAX_NESTING = 30  # lists and objects within one value
MAX_UNPACKED = 2_000_000_000  # bytes
MAX_PACKING_RATIO = 200  # text packs to about a quarter, and to a fiftieth where contexts repeat
ALWAYS_UNPACKED = 100_000_000  # bytes, whatever the ratio


def unpacking_limit(packed_size: int) -> int:
    return min(MAX_UNPACKED, max(ALWAYS_UNPACKED, MAX_PACKING_RATIO * packed_size))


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
