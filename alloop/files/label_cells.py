"""Reads a column of classes as other programs write it: as numbers, in lists, joined, or with -1 for none."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.formulas import unprotect
from alloop.files.kinds import TEXTS_ONLY, AnswerKind, OtherKindError
from alloop.files.nested import is_span, unpacked
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote
from alloop.wording import fold, listing

_SEPARATOR = re.compile(r"[#;|,\r\n]")  # doccano joins labels with #
_MINUS_ONE = ("-1", "-1.0")


def name_classes(
    table: Table, column: str, numbering: Sequence[str], is_class: Callable[[str], bool], *, first: bool
) -> None:
    """Replace a column's class numbers with the project's names for those classes.

    Two files may number their classes differently, so a file's own names are used where it has any.
    `numbering` has the names from the project's first file that had names. They give the meaning of a number
    in a file without names, and of a project's class that is called by a number. `first` says that the
    project has no classes yet.
    """
    if pa.types.is_nested(kind := table.columns[column].type):
        return
    if pa.types.is_integer(kind) and (names := table.class_names.get(column)):
        FileNote.MINUS_ONE_UNLABELED.tell_if_any(table.values(column).count(-1), path=table.path)
        numbered = any(is_class(str(n)) and str(n) not in names for n in range(len(names)))
        if numbered and not all(map(is_class, names)):
            table.class_names[column] = _as_numbered(table, names, numbering, is_class)
        table.name_numbers(column)
        return
    meant = {
        spelled: name
        for number, name in enumerate(numbering)
        if (first or is_class(name)) and not (is_class(str(number)) or name.isdigit())
        for spelled in (str(number), f"{number}.0")
    }
    if meant and (given := [cell for cell in table.texts(column).unique() if cell in meant]):
        table.put_texts(column, [meant.get(cell, cell) for cell in table.strings(column)])
        FileNote.NUMBERS_NAMED.tell(path=table.path, number=given[0], name=meant[given[0]])


def _as_numbered(
    table: Table, names: list[str], numbering: Sequence[str], is_class: Callable[[str], bool]
) -> list[str]:
    """Translate a file's class names for a project whose classes are called 0, 1 and so on."""
    if not numbering:
        raise AlloopError(
            f"{table.path} names its classes {listing(names)}, but the project's are numbers, and nothing "
            "says which is which. Give each its name, as in `alloop classes rename 0 "
            f"{shlex.quote(names[0])}` if that is what 0 means in the project, and add the file again."
        )
    numbers = {fold(name): str(number) for number, name in enumerate(numbering)}
    return [
        name if is_class(name) and not name.isdigit() else numbers.get(fold(name), name) for name in names
    ]


def one_class_each(
    table: Table, column: str, is_class: Callable[[str], bool], *, closed: bool, or_else: str
) -> None:
    """Rewrite a column so that each cell holds one class or nothing.

    A name for which `is_class` is true is never read as anything else. If the classes are `closed`, the file
    cannot add new ones. `or_else` is the sentence that tells the user how to keep several labels for an item.
    """
    names = _single_names(table, column, is_class, or_else)
    new = [name for name in dict.fromkeys(names) if name.strip() and not is_class(name)]
    # A spreadsheet keeps the apostrophe that alloop wrote before a class such as `+ve`.
    read_as = {name: unprotect(name) for name in new if is_class(unprotect(name))}
    if minus_one := [name for name in new if name.strip() in _MINUS_ONE]:
        rows = sum(name in minus_one for name in names)
        if closed or not _is_signed_scale(names, is_class):
            read_as |= dict.fromkeys(minus_one, "")
            FileNote.MINUS_ONE_UNLABELED.tell(n=rows, path=table.path)
        elif is_class("0") or any(name.strip() in ("0", "0.0") for name in new):
            FileNote.MINUS_ONE_AS_CLASS.tell(n=rows, path=table.path)
    if not closed:
        joined, maybe_joined = _joined(new, is_class)
        read_as |= dict.fromkeys(joined, "")
        if at := [index for index, name in enumerate(names) if name in joined]:
            FileNote.JOINED_LABELS.tell(n=len(at), first=table.where(at[0]), names=joined, or_else=or_else)
        if maybe_joined:
            FileNote.MAY_BE_JOINED.tell(names=maybe_joined, path=table.path)
    table.put_texts(column, [read_as.get(name, name) for name in names])


def _is_signed_scale(names: list[str], is_class: Callable[[str], bool]) -> bool:
    """Return whether -1 is a class on a scale such as -1, 0, 1. Otherwise it means that there is no label."""
    given = {name.strip().removesuffix(".0").removeprefix("+") for name in set(names)}
    one, two, minus_two = (name in given or is_class(name) for name in ("1", "2", "-2"))
    return minus_two or (one and not two)


def _single_names(table: Table, column: str, is_class: Callable[[str], bool], or_else: str) -> list[str]:
    """Return each row's class, taken out of its list. A row with several classes gets an empty string."""
    kind = table.columns.schema.field(column).type
    if pa.types.is_nested(kind) and not pa.types.is_struct(kind):
        cells = table.values(column)
    else:
        cells = table.strings(column)
        spelled = {cell: unpacked(cell) for cell in set(cells) if not is_class(cell)}
        cells = [spelled.get(cell, cell) for cell in cells]
    names, several = [], []
    for index, cell in enumerate(cells):
        if isinstance(cell, str):
            names.append(cell)
            continue
        listed = _classes_in(cell, f"{table.where(index)}: the column {column!r}")
        names.append(listed[0] if len(listed) == 1 else "")
        if len(listed) > 1:
            several.append(index)
    if several and not any(names):
        raise AlloopError(
            f"{table.path}: the column {column!r} holds lists of several labels, and alloop gives an item "
            f"one class. Keep one in each row or, if each list is one class, name them in `--labels`. "
            f"{or_else} {TEXTS_ONLY}"
        )
    if several:
        FileNote.SEVERAL_LABELS.tell(n=len(several), first=table.where(several[0]), or_else=or_else)
    return names


def _classes_in(cell: Any, where: str) -> list[str]:
    if isinstance(cell, dict) and cell.keys() == {"choices"}:  # as Label Studio flattens several
        cell = cell["choices"]
    listed = cell if isinstance(cell, list) else [cell]
    if any(map(is_span, listed)):
        raise OtherKindError(f"{where} holds entity spans, not classes.", AnswerKind.ENTITIES)
    if not all(isinstance(item, str | int | float | None) for item in listed):
        raise AlloopError(
            f"{where} holds lists or objects, where each row should have one class. Name the field with the "
            "class by its path, as in `--label-column label.0.name`, or flatten the column."
        )
    # Repeated numbers are kept, because [0, 1, 0] is a one-hot vector and not a class named twice.
    names = [name for name in map(as_text, listed) if name.strip()]
    return names if any(name.isdigit() for name in names) else list(dict.fromkeys(names))


def _joined(new: Iterable[str], is_class: Callable[[str], bool]) -> tuple[dict[str, None], list[str]]:
    """Return the names that are several classes joined together, and the names that only may be.

    A name counts as joined if all its parts are classes, or if the same parts also occur in another order.
    """
    parts = {name: tuple(filter(None, map(fold, _SEPARATOR.split(name)))) for name in new}
    alone = set(map(fold, parts))
    orders: dict[frozenset[str], set[tuple[str, ...]]] = {}
    for words in parts.values():
        orders.setdefault(frozenset(words), set()).add(words)
    joined, maybe_joined = dict[str, None](), []
    for name, words in parts.items():
        known = [word in alone or is_class(word) for word in words]
        if len(words) > 1 and (all(known) or len(orders[frozenset(words)]) > 1):
            joined[name] = None
        elif len(words) > 1 and any(known):
            maybe_joined.append(name)
    return joined, maybe_joined
