"""Reads a folder of text files, which may have a subfolder for each class."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.limits import MAX_TEXT
from alloop.files.raw import read_text
from alloop.files.table import Table
from alloop.notes.files import FileNote

TEXT_ENDINGS = (".txt", ".text", ".md", "")
ABOUT_THE_FOLDER = ("readme", "license", "licence")
MAX_BYTES = 4 * MAX_TEXT + 4  # the most that a text within the limit takes, in any encoding


def read_text_folder(root: Path, encoding: str) -> Table:
    files: list[Path] = []
    left_out: dict[FileNote, list[str]] = defaultdict(list)
    for path in entries(root):
        if reason := _reason_to_leave_out(path, root):
            left_out[reason].append(_name(path, root))
        else:
            files.append(path)
    if not files:
        raise AlloopError(
            f"The folder {root} has no .txt files, in itself or in a subfolder for each class. "
            "To read a table that is in it, name that file."
        )
    names = [_name(path, root) for path in files]
    columns = {
        "id": names,
        "text": [_text(path, encoding) for path in files],
        "label": [name.rpartition("/")[0] for name in names],
    }
    for reason, which in left_out.items():
        reason.tell(n=len(which), folder=root, names=which)
    return Table(root, pa.table(columns), names, "file", headerless=True)


def entries(root: Path) -> Iterator[Path]:
    """Yield a folder's entries in order, with each visible subfolder replaced by its own entries."""
    for entry in sorted(root.iterdir()):
        yield from sorted(entry.iterdir()) if entry.is_dir() and not is_hidden(entry) else [entry]


def _reason_to_leave_out(path: Path, root: Path) -> FileNote | None:
    if is_hidden(path):
        return FileNote.HIDDEN_FILES
    if path.is_dir() and (deeper := next(filter(_is_text, path.rglob("*")), None)):
        raise AlloopError(
            f"{deeper} is more than one folder down, so its class is not clear. Name the folder whose "
            f"subfolders are the classes (perhaps {path.parent}), or move the files up."
        )
    if path.parent == root and is_about_the_folder(path):
        return FileNote.FILES_ABOUT_FOLDER
    return None if _is_text(path) else FileNote.OTHER_FILES


def is_about_the_folder(path: Path) -> bool:
    return path.stem.lower() in ABOUT_THE_FOLDER


def is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "~$")) or path.name == "__MACOSX"


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in TEXT_ENDINGS and not is_hidden(path) and path.is_file()


def _name(path: Path, root: Path) -> str:
    # Bytes that are not UTF-8 cannot be stored. They are escaped, so that two names stay different.
    name = path.relative_to(root).as_posix().encode(errors="backslashreplace").decode()
    return unicodedata.normalize("NFC", name)  # macOS may store an accent apart from its letter


def _text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise AlloopError(f"{path} is over the limit of {MAX_TEXT:,} characters. Split it, or move it away.")
    return read_text(path, encoding).rstrip()
