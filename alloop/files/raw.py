"""A file's bytes, unpacked, and its text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from alloop.errors import AlloopError, UsageError
from alloop.files.limits import unpacking_limit

# Only to word the refusal of a file that is not what its name says.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook or a zip archive. End a workbook's name with .xlsx, or unpack the archive",
    b"\x1f\x8b": "packed with gzip. Add .gz to its name",
    b"PAR1\x15": "a Parquet file. End its name with .parquet",
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx with no password",
}


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".gz":
        with path.open("rb") as file:
            yield file
        return
    limit = unpacking_limit(path.stat().st_size)
    try:
        with gzip.open(path) as file:
            file.seek(limit)  # which keeps nothing in memory
            if file.read(1):
                raise AlloopError(
                    f"{path} unpacks to over {limit // 10**6:,} MB, the limit for a file of its size. "
                    "If that is right, unpack it yourself."
                )
            file.seek(0)
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AlloopError(
            f"{path} cannot be unpacked ({error}). Copy it again or, if it is not packed, "
            "take .gz off its name."
        ) from None


def read_bytes(path: Path) -> bytes:
    with _unpacked(path) as file:
        return file.read()


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """With their endings, and one at a time, since a file as one string can take several times its size."""
    with _unpacked(path) as file:
        refuse_misnamed(path, opening := file.read(8))
        file.seek(0)
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
            start = text.read(40)
            # Two mistakes decode with no error: UTF-16 as single bytes, and marked UTF-8 as another.
            as_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
            if (opening.startswith(codecs.BOM_UTF8) and not as_utf8) or start.count("\0") > len(start) // 4:
                raise _not_in(path, encoding)
            text.seek(0)
            text.read(int(start.startswith("\ufeff")))
            yield from text
        except LookupError:
            raise UsageError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
        except UnicodeError:
            raise _not_in(path, encoding) from None


def read_text(path: Path, encoding: str) -> str:
    return "".join(read_lines(path, encoding))


def refuse_misnamed(path: Path, content: bytes) -> None:
    for signature, advice in _SIGNATURES.items():
        if content.startswith(signature):
            raise AlloopError(f"{path} is {advice}.")


def _not_in(path: Path, encoding: str) -> AlloopError:
    return AlloopError(
        f"{path} is not in {encoding}. Name its encoding, as in `--encoding cp1252`, `--encoding utf-16`, "
        "`--encoding utf-16-le` or `--encoding utf-8`."
    )
