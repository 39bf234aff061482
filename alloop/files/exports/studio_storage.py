"""Reads a Label Studio target storage, which is a folder with a file for each annotation or for each task."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from alloop.errors import AlloopError
from alloop.files.exports.studio_export import is_task, read_tasks
from alloop.files.formats.text_folder import entries, is_about_the_folder, is_hidden
from alloop.files.raw import read_bytes
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

SAMPLED_FILES = 10  # more than one, since any single file may be truncated

# These match the addresses of files on the server, and in a storage that the server reads.
_SERVED = re.compile(
    r"(https?://[^/\s]+)?/(data/(upload|local-files)/|storage-data/|tasks/\d+/(resolve|presign)/)\S+"
)
_STORED = re.compile(
    r"(s3|gs|azure-blob|upload)(://|/\d+/).+|https?://\S+\.(txt|text|md)(\?\S*)?", re.IGNORECASE
)


def is_stored_annotation(record: Any) -> bool:
    match record:
        case {"result": _, "task": {"data": dict()}}:
            return True
    return False


def as_tasks(records: Iterable[Any]) -> list[Any]:
    """Convert annotations that each contain their task to tasks that contain their annotations."""
    tasks: list[Any] = []
    by_id: dict[str, dict[str, Any]] = {}
    for record in records:
        if not is_stored_annotation(record):
            tasks.append(record)
            continue
        task = record.pop("task")
        # The data is included, since a task that was edited between two annotations is two items.
        identity = json.dumps([as_text(task.get("id")), task["data"]], sort_keys=True)
        if identity not in by_id:
            by_id[identity] = task | {"annotations": []}
            tasks.append(by_id[identity])
        by_id[identity]["annotations"].append(record)
    return tasks


def is_storage(root: Path) -> bool:
    return any(map(_record, islice(filter(_may_be_record, _files(root)), SAMPLED_FILES)))


def read_storage(root: Path) -> Table:
    files = sorted(_files(root), key=lambda path: (path.parent, len(path.name), path.name))  # 9 before 10
    records = {path: _record(path) for path in files if _may_be_record(path)}
    if unreadable := [path for path, record in records.items() if record is None]:
        raise AlloopError(
            f"{unreadable[0]} is not a task or an annotation, unlike the rest of this Label Studio storage. "
            "Sync the storage again, or move the file away."
        )
    table = read_tasks(root, as_tasks(records.values()))
    if others := [path.name for path in files if path not in records]:
        FileNote.OTHER_STORED_FILES.tell(n=len(others), folder=root, names=others)
    return table


def _files(root: Path) -> Iterator[Path]:
    return (path for path in entries(root) if path.is_file() and not is_hidden(path))


def _may_be_record(path: Path) -> bool:
    return path.suffix.lower() in ("", ".json") and not is_about_the_folder(path)


def _record(path: Path) -> Any:
    try:
        record = json.loads(read_bytes(path))
    except (ValueError, RecursionError):
        return None
    return record if is_stored_annotation(record) or is_task(record) else None


def refuse_addresses(table: Table, texts: Sequence[str]) -> None:
    """Raise an error if the texts are only files' addresses, as when the form fetches each text."""
    served = [index for index, text in enumerate(texts) if _SERVED.fullmatch(text)]
    stored = [index for index, text in enumerate(texts) if _STORED.fullmatch(text)]
    if served or 2 * len(stored) > len(texts):
        first = min(served + stored)
        raise AlloopError(
            f"{table.path} holds where the texts are stored, and not the texts: {table.row_word} "
            f"{table.row_numbers[first]} has {texts[first]!r}. Download those files, and put each one's text "
            "in place of its address in the export. If another field has the text, name it: `--text-column`."
        )
