"""Class names as people type them, and the stable ids that the log stores."""

import re
from collections.abc import Iterable

from alloop.errors import InvalidAnswerError, UsageError
from alloop.store.schema import ClassHistory
from alloop.wording import fold, nearest

MAX_CLASSES = 2000


class Classes:
    def __init__(self, names: dict[str, str], history: ClassHistory) -> None:
        """Both are the project's own, and are changed in place. `names` goes by id."""
        self.names, self._history = names, history
        self._index()

    def _index(self) -> None:
        self._exact = self._history.former | {name: class_id for class_id, name in self.names.items()}
        self._folded: dict[str, set[str]] = {}
        for name, class_id in self._exact.items():
            self._folded.setdefault(spelling(name), set()).add(class_id)

    def find(self, typed: str) -> str | None:
        """The id of the class that has or had this name, or the only one alike but for case or spacing."""
        alike = self._folded.get(spelling(typed), set())
        return self._exact.get(_tidy(typed)) or (next(iter(alike)) if len(alike) == 1 else None)

    def require(self, typed: str) -> str:
        class_id = self.find(typed)
        if class_id is None:
            closest = nearest(typed, self.names.values())
            hint = f" The nearest is {closest!r}." if closest else ""
            raise InvalidAnswerError(
                f"{typed.strip()!r} is not a class.{hint} Correct it, or add it with `alloop classes add`."
            )
        return class_id

    def stored_name(self, class_id: str) -> str:
        """What Label Studio stores, which stays the same so that its annotations survive a renaming."""
        return self._history.first_names.get(class_id, self.names[class_id])

    def absent_from(self, names: Iterable[str]) -> list[str]:
        listed = set(map(_tidy, names))
        return [name for name in self.names.values() if name not in listed]

    def declare(self, names: Iterable[str]) -> None:
        """Add the names that are new, exactly as they are spelled."""
        last_id = max(map(int, [*self.names, *self._history.merged]), default=0)
        for name in map(_tidy, names):
            if name in self._history.former:
                raise self._taken(name, self._history.former[name])
            if name and name not in self._exact:
                last_id += 1
                self.names[str(last_id)], self._exact[name] = name, str(last_id)
                self._folded.setdefault(spelling(name), set()).add(str(last_id))
        if len(self.names) > MAX_CLASSES:
            raise UsageError(
                f"That makes {len(self.names):,} classes, and alloop takes up to {MAX_CLASSES:,}."
            )

    def add(self, name: str) -> None:
        """Unlike `declare`, this takes another spelling of a class for that class."""
        class_id = self.find(_not_blank(name))
        if class_id is None:
            self.declare([name])
        elif spelling(name) != spelling(self.names[class_id]):
            raise self._taken(name, class_id)

    def rename(self, class_id: str, name: str) -> None:
        name, old = _not_blank(name), self.names[class_id]
        if (holder := self.find(name)) not in (None, class_id):
            raise self._taken(name, str(holder))
        self._history.first_names.setdefault(class_id, old)
        self._history.former[old] = class_id
        self._history.former.pop(name, None)
        self.names[class_id] = name
        self._index()

    def merge(self, class_id: str, into: str) -> None:
        history = self._history
        history.former[self.names.pop(class_id)] = history.merged[class_id] = into
        for table in (history.former, history.merged):
            table.update({old: into for old, current in table.items() if current == class_id})
        self._index()

    def _taken(self, name: str, holder: str) -> UsageError:
        current = self.names[holder]
        if spelling(name) == spelling(current):
            return UsageError(
                f"There is a class {current!r} already. To join two, use `alloop classes merge`."
            )
        return UsageError(
            f"{name!r} is a former name of the class {current!r}, and old annotations and files still mean "
            "that class by it. Choose another name."
        )


def spelling(name: str) -> str:
    """Equal for the ways that one class gets written. pandas writes 1 as 1.0 in a column with gaps."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", fold(name))


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _not_blank(name: str) -> str:
    if not name.strip():
        raise UsageError("A class needs a name that is not blank.")
    return _tidy(name)
