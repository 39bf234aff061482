"""Reads and writes labels that are sets of classes.

A file may give them as a list, as names with a separator between them, or as a 0/1 column for each class.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.files.kinds import AnswerKind, OtherKindError
from alloop.files.nested import is_span, unpacked
from alloop.files.stamps import is_export, is_whole_batch
from alloop.files.table import Table, as_text
from alloop.frames import Content
from alloop.notes.files import FileNote
from alloop.tasks.classes import YES_OR_NO
from alloop.tasks.labels import Rearrange
from alloop.tasks.part import Item
from alloop.tasks.set_values import parts_of
from alloop.tasks.sets import NONE, NOT_ASKED, SetLabels, names_in_cell
from alloop.wording import fold, listing

FLAGS = YES_OR_NO | {"x": True}
_SEPARATOR = re.compile(r"[|,]|(?<=\w)#(?=\w)")  # the separators other than `;`. doccano uses #

_UNQUOTED_LIST = re.compile(r"\[.*\]|\{[^:]*\}|\([^(),]*,[^()]*\)")
_BULLET = re.compile(r"^\s*[-*•]\s+")
_BLANK = ("", "[]")
_BITS = {"0": False, "1": True, "false": False, "true": True}
_NAMES_NO_CLASS = "A list of 0s and 1s does not name its classes. Give each class a 0/1 column of its own."


def as_columns(table: pa.Table, classes: list[str]) -> pa.Table:
    """Replace an export's `labels` with a 0/1 column for each class, which is null for an unknown class."""
    said = table["labels"].to_pylist()
    unknown = table[NOT_ASKED].to_pylist() if NOT_ASKED in table.column_names else [[]] * len(said)
    table = table.drop_columns([name for name in ("labels", NOT_ASKED) if name in table.column_names])
    for name in classes:
        if fold(name) in map(fold, table.column_names):
            raise UsageError(
                f"The class {name!r} has the name of another column. Use `alloop classes rename`."
            )
        flags = [
            None if name in unknown else int(name in own) for own, unknown in zip(said, unknown, strict=True)
        ]
        table = table.append_column(name, pa.array(flags, pa.int8()))
    return table


class LabelSets(SetLabels):
    column, other_columns = "labels", ("label", "cats", "tags")
    kind, part_type = AnswerKind.LABELS, pa.string()
    layouts: ClassVar[Mapping[str, Rearrange]] = {"columns": as_columns}
    prompt_task = "Choose every class that applies to the item."
    prompt_format = (
        "Reply with the names of those classes, with semicolons between them, and nothing else. "
        f"If no class applies, reply {NONE}."
    )

    def column_in(self, table: Table) -> str | None:
        """Return the column that lists each row's classes, or None if 0/1 columns hold the labels."""
        column = super().column_in(table)
        if column and self.settings.data.label_column is None and self._is_redundant(table, column):
            return None
        if not self._is_guess(column):
            return column
        names = [name for name in table.columns.column_names if self.classes.find(name)]
        own = replace(table, columns=table.columns.select(names), used=set())
        # Nobody has filled these in yet.
        blank = [name for name in _plain_columns(own) if not any(_folded(own, name))]
        return None if len(_flag_columns(own) + blank) > 1 else column

    def _is_redundant(self, table: Table, column: str) -> bool:
        """Return whether `column` is blank or only repeats the 0/1 columns, which then hold the labels."""
        # In a batch, the blank column is the one to fill in, whatever is shown beside it.
        if table.own_names or is_whole_batch(table):
            return False
        opening = replace(table, columns=table.columns.slice(0, 1))
        if any(cell.strip() not in _BLANK and not _bits(cell) for cell in self.cells(opening, column)):
            return False  # Most files are decided here by their first row, which is cheap.
        cells = self.cells(table, column).tolist()
        others = replace(table, used=table.used | {column})
        if all(cell.strip() in _BLANK for cell in cells):
            return any(True in flags for flags in self._flags(others).values())
        if not (self._is_multi_hot(cells) and (flags := self._flags(others))):
            return False
        rows = zip(zip(*flags.values(), strict=True), map(_bits, cells), strict=True)
        # Until there are classes, only the number of 1s shows that the columns are not about something else.
        return bool(self.classes.names) or all(
            None in row or row.count(True) == sum(bits) for row, bits in rows
        )

    def _is_multi_hot(self, cells: list[str]) -> bool:
        """Return whether every cell is a list of 0s and 1s of one length, which names no class."""
        if self.classes.find("0") and self.classes.find("1"):
            return False
        widths = {len(_bits(cell)) for cell in set(cells) if cell.strip()}
        return len(widths) == 1 and min(widths) > 1

    def _is_guess(self, column: str | None) -> bool:
        """Return whether the column was chosen only for its name `tags`, which often holds no labels."""
        return fold(column or "") == "tags" and self.settings.data.label_column is None

    def tidy(self, table: Table) -> None:
        if (column := self.column_in(table)) and column in table.class_names:
            cells = self.cells(table, column).tolist()
            # A list of class numbers never repeats a number, but a multi-hot list does.
            if not (
                self._is_multi_hot(cells) and any(len({*bits}) < len(bits) for bits in map(_bits, cells))
            ):
                table.name_numbers(column)

    def are_in(self, table: Table) -> bool:
        return super().are_in(table) or bool(self._flags(table))

    def rule_out(self, table: Table) -> bool:
        return self.column_in(table) is None

    def read(self, table: Table, content: Content) -> list[str | None]:
        column = self.column_in(table)
        if self._is_guess(column) and not self.classes.names and len(binary := _flag_columns(table)) > 1:
            raise AlloopError(
                f"{table.path}: the labels could be in {column!r}, or in the 0/1 columns {listing(binary)}. "
                f"Use `--label-column {column}`, or name the columns that are classes in `--labels`."
            )
        if column:
            self._check_cells(table, column)
        if column or self.settings.data.label_column == "" or not (flags := self._flags(table)):
            return super().read(table, content)
        table.used.update(flags)
        if (idle := super().column_in(table)) and not self._is_guess(idle):
            table.used.add(idle)
        if unread := [name for name in _flag_columns(table) if name not in flags]:
            FileNote.COLUMNS_NOT_CLASSES.tell(columns=unread)
        FileNote.COLUMNS_AS_CLASSES.tell(columns=flags, path=table.path)
        absent = [name for name in self.classes.names.values() if not table.find(name)]
        if absent:
            FileNote.CLASSES_WITHOUT_COLUMN.tell(path=table.path, names=absent)
        rows = [dict(zip(flags, cells, strict=True)) for cells in zip(*flags.values(), strict=True)]
        # If a file has no 0 at all, an empty cell means "no". Otherwise it means "not answered".
        ticks_only = not any(False in cells for cells in flags.values())
        found = [
            [("", name) for name in row if row[name]] if set(row.values()) != {None} else None for row in rows
        ]
        unknown = [absent + [name for name in row if row[name] is None and not ticks_only] for row in rows]
        self.classes.read([(0, name) for name in flags], table, "")  # A column with no 1 is a class too.
        return self.values(found, unknown, table, "")

    def _check_cells(self, table: Table, column: str) -> None:
        """Refuse multi-hot lists, and warn of rows that are blank but have a 1 in a class's own column."""
        cells = self.cells(table, column).tolist()
        if self._is_multi_hot(cells):
            row = next(row for row, cell in enumerate(cells) if cell.strip())
            raise AlloopError(f"{table.where(row)}: {_NAMES_NO_CLASS}")
        own = [name for name in _plain_columns(table) if name != column and self.classes.find(name)]
        if own and not (is_whole_batch(table) or is_export(table)):
            ticked = {row for name in own for row, cell in enumerate(_folded(table, name)) if FLAGS.get(cell)}
            if unread := sorted(row for row in ticked if not cells[row].strip()):
                FileNote.TICKS_UNREAD.tell(
                    n=len(unread), column=column, first=table.where(unread[0]), others=own
                )

    def _flags(self, table: Table) -> dict[str, list[bool | None]]:
        """Read the 0/1 columns, by class name.

        These are the columns named after the project's classes. While there are no classes, they are the
        columns that hold mostly 0 and 1, provided that there are at least two.
        """
        if self.classes.names:
            names = [name for name in _plain_columns(table) if self.classes.find(name)]
        else:
            names = found if len(found := _flag_columns(table)) > 1 else []
        flags = {}
        for name in names:
            cells = _folded(table, table.require(name, ""))  # `require` refuses a repeated column name.
            for row in (row for row, cell in enumerate(cells) if cell and cell not in FLAGS):
                raise AlloopError(
                    f"{table.where(row)}: the class {name!r} has {cells[row]!r}. Make it 0 or 1, or name "
                    "only the real classes in `--labels`."
                )
            flags[name] = [*map(FLAGS.get, cells)]
        return flags

    def parts(self, cell: str, item: Item) -> list[tuple[str, str]]:
        listed = unpacked(cell)
        if listed and not isinstance(listed, str) and self.classes.find(cell):
            return [("", cell.strip())]  # A class's name, such as `[1]`, can look like a list.
        if isinstance(listed, dict):  # Label Studio's flat export, or spaCy's `cats`
            return [("", name) for name in _chosen(listed)]
        if isinstance(listed, list):
            if any(map(is_span, listed)):
                raise OtherKindError("The labels are entity spans, not classes.", AnswerKind.ENTITIES)
            if any(isinstance(each, list | dict) for each in listed):
                raise InvalidAnswerError(f"{cell[:60]!r} is not a list of classes. Write it as `a; b`.")
            if len(set(names := [*map(as_text, listed)])) < len(names) and set(names) <= {"0", "1"}:
                raise InvalidAnswerError(_NAMES_NO_CLASS)
            return [("", name) for name in names_in_cell(cell)]
        if len(lines := cell.strip().splitlines()) > 1 and not self.classes.find(cell):
            return [part for line in lines for part in self.parts(_BULLET.sub("", line), item)]
        # A semicolon shows which separator is meant, and a class's own name is never split.
        if ";" in cell or self.classes.find(cell):
            return [("", name) for name in names_in_cell(cell)]
        bare = cell.strip()[1:-1] if _UNQUOTED_LIST.fullmatch(cell.strip()) else cell
        return [("", name) for name in names_in_cell(_SEPARATOR.sub(";", bare))]

    def display(self, value: str, item: Item) -> str:
        typed = "; ".join(map(self.shaped_part, parts_of(value))) or NONE
        # The `;` keeps a name with a comma from being split when it is read back.
        return f"{typed};" if ";" not in typed and _SEPARATOR.search(typed) else typed

    def shaped_part(self, part: str) -> str:
        return self.classes.names[part]

    def choices(self) -> list[str]:
        return [*super().choices(), NONE]


def _bits(cell: str) -> list[bool]:
    """Return the entries of a list of 0s and 1s, however it is written. Any other cell gives []."""
    words = [word.rstrip(".").removesuffix(".0") for word in re.findall(r"[^\s,;|\[\]()\"']+", cell.lower())]
    return [_BITS[word] for word in words] if set(words) <= _BITS.keys() else []


def _plain_columns(table: Table) -> list[str]:
    """Return the unused columns that hold neither lists, objects nor bytes."""
    fields = table.others().schema
    return [
        each.name for each in fields if not (pa.types.is_nested(each.type) or pa.types.is_binary(each.type))
    ]


def _folded(table: Table, column: str) -> list[str]:
    return [fold(cell).removesuffix(".0") for cell in table.strings(column)]


def _flag_columns(table: Table) -> list[str]:
    """Return the columns that hold mostly 0 and 1.

    A column with a few other cells still counts, so that those cells are reported and the class is not lost.
    """
    cells = {name: [*filter(None, _folded(table, name))] for name in _plain_columns(table) if name != "round"}
    return [name for name, own in cells.items() if 2 * sum(cell in FLAGS for cell in own) > len(own)]


def _chosen(cell: dict[str, Any]) -> list[str]:
    """Return the class names in an object with `choices`, or with a 0 or a 1 for each class."""
    fields = {name: value for name, value in cell.items() if value is not None}
    if isinstance(choices := fields.get("choices"), list | str):
        return [choices] if isinstance(choices, str) else [*map(as_text, choices)]
    flags = {name: FLAGS.get(fold(as_text(value)).removesuffix(".0")) for name, value in fields.items()}
    if not flags or None in flags.values():
        raise InvalidAnswerError(
            f"{str(fields)[:60]} cannot be read as labels. Give each class 0 or 1, or list the classes."
        )
    return [name for name in flags if flags[name]]
