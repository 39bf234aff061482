"""Finds the fields of an export that hold the content, which the missing form would have named."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from alloop.files.exports.studio_export import StudioExport
from alloop.files.kinds import AnswerKind, OtherKindError
from alloop.files.nested import expose
from alloop.notes.files import FileNote
from alloop.wording import fold


def name_content(export: StudioExport, wanted: Sequence[str]) -> None:
    """Rename the fields that clearly hold the content to the `wanted` names.

    The last name is the annotated text.
    """
    texts = export.text_fields()
    columns = set(export.columns.column_names)

    def called(name: str) -> str | None:
        paths = [path for path in texts if path not in columns and fold(path).endswith(f".{fold(name)}")]
        return paths[0] if len(paths) == 1 else None

    annotated = {part.target for part in export.parts() if part.kind}
    targets = {path for name in annotated if (path := name if name in texts else called(name))}
    found = {name: export.find(name) or called(name) for name in wanted}
    if len(targets) == 1 and not targets & set(found.values()):
        found[wanted[-1]] = targets.pop()
    missing = [name for name, column in found.items() if column is None]
    if wanted[0] in missing and len(wanted) > 1 and export.has_entities():
        raise OtherKindError(
            f"{export.path} has entity spans, and no questions.",
            AnswerKind.ENTITIES,
            "If they are answers, name the question's field and then the context's: `--text-column` twice.",
        )
    unused = [name for name in texts if name not in found.values()]
    if len(unused) > 1 and len(outer := [name for name in unused if name in columns]) == 1:
        unused = outer
    # A field that is shorter than a nested one, such as a dialogue, is more likely to be metadata.
    if len(missing) == len(unused) == 1 and not _is_outweighed(export, unused[0], found.values()):
        found[missing[0]] = unused[0]
    for column in filter(None, found.values()):
        expose(export, column)
    names = {column: name for name, column in found.items() if column and column != export.find(name)}
    for old, new in names.items():
        FileNote.FIELD_RENAMED.tell(old=old, path=export.path, new=new)
    names |= {taken: f"user_{taken}" for name in names.values() if (taken := export.find(name))}
    export.columns = export.columns.rename_columns([names.get(n, n) for n in export.columns.column_names])


def _is_outweighed(export: StudioExport, path: str, content: Iterable[str | None]) -> bool:
    """Return whether an unused nested column holds a longer text than the field at `path` does."""
    if export.fields is not None or not export.has(path):
        return False
    taken = export.used | {name.partition(".")[0] for name in content if name}
    nested = [c.name for c in export.columns.schema if pa.types.is_nested(c.type) and c.name not in taken]
    return any(_longest(export.values(name)) > _longest(export.values(path)) for name in nested)


def _longest(value: Any) -> int:
    """Return the length of the longest text within a value."""
    if isinstance(value, list | dict):
        return max(map(_longest, value.values() if isinstance(value, dict) else value), default=0)
    return len(value) if isinstance(value, str) else 0
