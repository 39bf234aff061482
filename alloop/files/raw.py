"""Opens a file, unpacks it if its name ends with .gz, and decodes it. No encoding is ever guessed."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from alloop.errors import AlloopError, UsageError
from alloop.files.limits import too_large, unpacking_limit


class EncodingError(AlloopError):
    """A file is not in the encoding that it was read with."""


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".gz":
        with path.open("rb") as file:
            yield file
        return
    try:
        with gzip.open(path) as file:
            file.seek(unpacking_limit(path))  # Seeking unpacks the file without keeping it in memory.
            if file.read(1):
                raise too_large(path, "If that is right, unpack it yourself.")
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
    """Yield a file's lines with their endings.

    This saves memory, since the whole file as one string could take several times its size.
    """
    with _unpacked(path) as file:
        is_marked = file.read(3) == codecs.BOM_UTF8
        file.seek(0)
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
            start, is_utf8 = text.read(40), codecs.lookup(encoding).name.startswith("utf-8")
            # Two wrong choices raise no decoding error, so they are checked here: another encoding for a file
            # with a UTF-8 byte-order mark, and a single-byte encoding for UTF-16.
            if (is_marked and not is_utf8) or start.count("\0") > len(start) // 4:
                raise UnicodeError
            text.seek(0)
            text.read(int(start.startswith("\ufeff")))
            yield from text
        except LookupError:
            raise UsageError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
        except UnicodeError:
            raise EncodingError(
                f"{path} is not in {encoding}. Name its encoding, as in `--encoding cp1252`, `--encoding "
                "utf-16`, `--encoding utf-16-le` or `--encoding utf-8`. If it is a workbook, a Parquet "
                "file or a packed file, end its name with .xlsx, .parquet or .gz."
            ) from None


def read_text(path: Path, encoding: str) -> str:
    return "".join(read_lines(path, encoding))
