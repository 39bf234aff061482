"""Remembers the files that were given to `init` and `add`, so that no output overwrites them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from alloop.errors import UsageError
from alloop.files.formats.parquet import class_names
from alloop.hashing import digest
from alloop.settings import DataSettings
from alloop.store.schema import OWN_NAMES
from alloop.wording import fold

ORIGINALS = ".alloop/given"  # Each path has a file of its own, so concurrent commands lose none.


def remember_originals(root: Path, paths: Iterable[Path]) -> None:
    root = root.resolve()
    (root / ORIGINALS).mkdir(exist_ok=True)
    known = _recorded(root)
    for path in map(Path.resolve, paths):
        # A path inside the project is stored as relative, so that the project can be moved.
        name = os.fsencode(path.relative_to(root) if path.is_relative_to(root) else path)
        if name not in known:
            (root / ORIGINALS / digest(name)).write_bytes(name)


def first_class_names(root: Path, data: DataSettings, column: str) -> list[str]:
    """Return the class names in the first Parquet file given to `init` that has them and still exists."""
    for name in filter(None, [*data.files, data.test_file]):
        if (path := root / Path(name).expanduser()).suffix.lower() == ".parquet":
            with suppress(OSError, pa.ArrowException):
                named = {
                    fold(each): names for each, names in class_names(pq.ParquetDataset(path).schema).items()
                }
                if names := named.get(fold(column)):
                    return names
    return []


def _recorded(root: Path) -> list[bytes]:
    """List the remembered paths. Each file is named by its content's digest, so a torn one is ignored."""
    names = []
    for record in (root / ORIGINALS).glob("*"):
        with suppress(OSError):
            names += [name] if digest(name := record.read_bytes()) == record.name else []
    return names


def refuse_kept(root: Path, data: DataSettings, output: Path, *also: Path) -> None:
    """Refuse to write to a file or folder if that would replace the project's own files or an input.

    `also` lists the inputs of the present command.
    """
    if any(output.resolve().is_relative_to(root.resolve() / own) for own in OWN_NAMES):
        raise UsageError(f"{output} is one of the project's own files. Write somewhere else.")
    named = [root / Path(name).expanduser() for name in [*data.files, data.test_file] if name]
    if any(output.resolve() == path.resolve() or _overlap(output, path) for path in [*named, *also]):
        raise UsageError(f"{output} is a file that items are read from. Write somewhere else.")
    for name in _recorded(root):
        original = root / os.fsdecode(name)
        with suppress(OSError):
            if _overlap(output, original):
                raise UsageError(
                    f"{output} would replace a file that was given to `alloop add`. Write somewhere else, "
                    "or first move or delete it."
                )
            if output.resolve() == original.resolve():
                # The user has moved or deleted the original, so its path is free for outputs.
                (root / ORIGINALS / digest(name)).unlink()


def _overlap(output: Path, original: Path) -> bool:
    """Say whether both paths exist and one is or contains the other, even through links."""
    if not (output.exists() and original.exists()):
        return False
    return any(
        outer.samefile(place)
        for inner, outer in [(output.resolve(), original), (original.resolve(), output)]
        for place in [inner, *inner.parents]
    )
