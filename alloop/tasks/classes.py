"""A project's classes: their names as people type them, and the stable ids that the log stores."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from alloop.errors import AlloopError, InvalidAnswerError, UsageError
from alloop.files.table import Table
from alloop.notes.files import FileNote
from alloop.nouns import worded
from alloop.store.log import NO_CLASS
from alloop.store.schema import ClassHistory
from alloop.wording import fold, listing, nearest

MAX_CLASSES = 2000
NO_CLASS_NAME = "(no class)"
SKIP = "(skip)"  # what an annotator types in a file to skip an item
YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
# A form is XML, which cannot hold these characters. Control characters are replaced by their Unicode
# pictures.
_XML_REPLACEMENTS = {code: 0x2400 + code for code in range(32)} | {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}
# These are named so that a task's nouns can replace them whole.
HOW_TO_ADD = "add it with `alloop classes add` (at `init`, with `--labels`)"
HOW_TO_JOIN = "To join two, use `alloop classes merge`"


@dataclass(frozen=True)
class _NotAClass:
    """The message about an unknown class, which is worded only when it is shown.

    Finding the nearest name is slow, and reading a model's reply tries many texts that name no class.
    """

    typed: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        closest = nearest(self.typed, self.names)
        hint = f" The nearest is {closest!r}." if closest else ""
        return worded(f"{self.typed.strip()!r} is not a class.{hint} Correct it, or {HOW_TO_ADD}.")


class Classes:
    """Looks up, adds, renames and merges a project's classes."""

    def __init__(
        self, names: dict[str, str], history: ClassHistory, unusable: str, *, can_fit_none: bool, closed: bool
    ) -> None:
        """`names` maps ids to names. It and `history` belong to the project, and are changed in place.

        `unusable` is a regular expression for the names that no class may have. `can_fit_none` says whether
        annotators may answer that no class fits. If the classes are `closed`, a file cannot add to them.
        """
        self.names, self.history, self.closed = names, history, closed
        self._unusable, self._can_fit_none = unusable, can_fit_none
        self._index()

    def _index(self) -> None:
        self._exact = self.history.former | {name: class_id for class_id, name in self.names.items()}
        self._exact = {_in_form(name): class_id for name, class_id in self._exact.items()} | self._exact
        self._folded: dict[str, set[str]] = {}
        for name, class_id in self._exact.items():
            self._folded.setdefault(spelling(name), set()).add(class_id)

    def find(self, typed: str) -> str | None:
        """Return the id of the class that has or once had this name, or None if there is none.

        Case and spacing may differ, as long as only one class then matches.
        """
        alike = self._folded.get(spelling(typed), set())
        return self._exact.get(_tidy(typed)) or (next(iter(alike)) if len(alike) == 1 else None)

    def require(self, typed: str, error: type[AlloopError] = InvalidAnswerError) -> str:
        """Return the id of the class with this name. Raise `error` if there is none."""
        class_id = self.find(typed)
        if class_id is None:
            raise error(_NotAClass(typed, tuple(self.names.values())))
        return class_id

    def answer(self, typed: str) -> str:
        """Return the id of the class that an annotator named, or `NO_CLASS` if they said that none fits."""
        return NO_CLASS if self.says_no_class(typed) else self.require(typed)

    def says_no_class(self, typed: str) -> bool:
        """Return whether this is the answer "(no class)", and the task allows that answer."""
        return self._can_fit_none and fold(typed) == NO_CLASS_NAME and self.find(typed) is None

    def positive(self, name: str) -> str:
        """Return the id of the class that the setting `positive` names, after checking it."""
        if len(self.names) < 2:
            raise UsageError(
                "A `positive` class needs at least one other class. Name both, as in `--labels "
                f"{shlex.quote(name)},other`."
            )
        if (class_id := self.find(name)) is None:
            raise UsageError(
                f"`positive` is {name!r}, which is not a class. The nearest is "
                f"{nearest(name, self.names.values())!r}. Correct it, or add the class to `labels`."
            )
        return class_id

    def read(self, named: Sequence[tuple[int, str]], table: Table, column: str) -> dict[str, str]:
        """Return the id of each name in `named`, which holds pairs of a row's index and a name.

        A new name becomes a class, in its commonest spelling. If the classes are `closed`, it is an error.
        """
        spellings, new, ids = Counter(name for _, name in named if name.strip()), dict[str, str](), {}
        for name, _ in spellings.most_common():
            if not self.closed and self.find(name) is None and not self.says_no_class(name):
                new.setdefault(spelling(name), name)
        if len(self.names) + len(new) > MAX_CLASSES:
            raise AlloopError(
                f"{table.path}: the column {column!r} has {len(new):,} different values, and alloop takes up "
                f"to {MAX_CLASSES:,} classes. Name the column with the labels: `--label-column`."
            )
        if new and _yes_or_no_twice(every := [*self.names.values(), *new.values()]):
            raise AlloopError(
                f"{table.path} would make the classes {listing(every)}, which look like yes and no in two "
                "spellings. Write them one way or, if they do differ, name them first with `init --labels` "
                "or `alloop classes add`."
            )
        if new and self.names:
            FileNote.NEW_CLASSES.tell(path=table.path, names=new.values())
        self.declare(new[name] for name in sorted(new))
        for name in spellings:
            try:
                ids[name] = self.answer(name)
            except InvalidAnswerError as error:
                first = next(row for row, each in named if each == name)
                raise AlloopError(f"{table.where(first)}: {error}") from None
        return ids

    def described(self, descriptions: Mapping[str, str] | None) -> dict[str, str]:
        """Return the classes' descriptions by stored name.

        A description still applies after its class is renamed. A merged class gets those of all its parts.
        """
        found: dict[str, list[str]] = {}
        for name, description in (descriptions or {}).items():
            if (class_id := self.find(name)) is None:
                raise AlloopError(
                    f"`descriptions` in alloop.toml names {name!r}, which is not a class. The nearest is "
                    f"{nearest(name, self.names.values())!r}. Correct it, or use `alloop classes add`."
                )
            found.setdefault(self.stored_name(class_id), []).append(description.strip())
        return {stored: "\n".join(filter(None, parts)) for stored, parts in found.items()}

    def stored_name(self, class_id: str) -> str:
        """Return the name that Label Studio stores. It never changes, so annotations survive a renaming."""
        return _in_form(self.history.first_names.get(class_id, self.names[class_id]))

    def for_form(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return two mappings: stored name to shown name, and former name to current stored name."""
        names = {self.stored_name(class_id): _in_form(name) for class_id, name in self.names.items()}
        former = {_in_form(old): self.stored_name(new) for old, new in self.history.former.items()}
        return names, {old: new for old, new in former.items() if old not in names}

    @property
    def last_id(self) -> int:
        """The highest id that any class has ever had. A new class always gets a higher one."""
        return max(map(int, [*self.names, *self.history.merged]), default=0)

    def absent_from(self, names: Iterable[str]) -> list[str]:
        """Return the names of the project's classes that are not among `names`."""
        listed = set(map(_tidy, names))
        return [name for name in self.names.values() if name not in listed]

    def declare(self, names: Iterable[str]) -> None:
        """Add a class for each new name, even if it differs from an existing one only in case."""
        last_id = self.last_id
        for name in map(_tidy, names):
            if name in self.history.former:
                raise self._taken(name, self.history.former[name])
            if name and name not in self._exact:
                self._check(name)
                last_id += 1
                self.names[str(last_id)], self._exact[name] = name, str(last_id)
                self._folded.setdefault(spelling(name), set()).add(str(last_id))
        if len(self.names) > MAX_CLASSES:
            raise UsageError(
                f"That makes {len(self.names):,} classes, and alloop takes up to {MAX_CLASSES:,}."
            )

    def add(self, name: str) -> None:
        """Add a class, unless an existing one has this name in any case or spacing."""
        class_id = self.find(_not_blank(name))
        if class_id is None:
            self.declare([name])
        elif spelling(name) != spelling(self.names[class_id]):
            raise self._taken(name, class_id)

    def rename(self, class_id: str, name: str) -> None:
        """Rename a class, and remember its old name so that old files and annotations can still be read."""
        name, old = _not_blank(name), self.names[class_id]
        if (holder := self.find(name)) not in (None, class_id):
            raise self._taken(name, str(holder))
        self._check(name)
        self.history.first_names.setdefault(class_id, old)
        self.history.former[old] = class_id
        self.history.former.pop(name, None)
        self.names[class_id] = name
        self._index()

    def merge(self, class_id: str, into: str) -> None:
        """Merge the class `class_id` into the class `into`, which takes over its name as a former name."""
        history = self.history
        history.former[self.names.pop(class_id)] = history.merged[class_id] = into
        for table in (history.former, history.merged):
            table.update({old: into for old, current in table.items() if current == class_id})
        self._index()

    def _check(self, name: str) -> None:
        """Refuse a name that would be ambiguous in a typed answer."""
        is_reserved = fold(name) == SKIP or self.says_no_class(name)
        if is_reserved or (self._unusable and re.fullmatch(self._unusable, name)):
            raise UsageError(
                worded(f"No class can be called {name!r}, which means something else in a sheet. Rename it.")
            )

    def _taken(self, name: str, holder: str) -> UsageError:
        current = self.names[holder]
        if spelling(name) == spelling(current):
            return UsageError(worded(f"There is a class {current!r} already. {HOW_TO_JOIN}."))
        return UsageError(
            worded(
                f"{name!r} is a former name of the class {current!r}, and old annotations and files still "
                "mean that class by it. Choose another name."
            )
        )


def spelling(name: str) -> str:
    """Normalise the case and spacing of a class's name.

    A final `.0` is removed too, because pandas writes 1 as 1.0 in a column that has gaps.
    """
    return re.sub(r"^(-?\d+)\.0$", r"\1", fold(name))


def _yes_or_no_twice(names: list[str]) -> bool:
    """Return whether the names are all yes or no, with one of the two in several spellings.

    Such names are not merged automatically, because a data set of false news may use 1 for `false`.
    """
    meanings = [YES_OR_NO.get(spelling(name)) for name in names]
    return None not in meanings and len(set(meanings)) < len(meanings)


def _in_form(name: str) -> str:
    return name.translate(_XML_REPLACEMENTS)


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _not_blank(name: str) -> str:
    if not name.strip():
        raise UsageError(worded("A class needs a name that is not blank."))
    return _tidy(name)
