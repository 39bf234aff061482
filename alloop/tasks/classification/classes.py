"""Class names as people type them, and the stable ids that the log stores."""

import re
from collections.abc import Iterable

from alloop.errors import InvalidAnswerError
from alloop.wording import fold, nearest


class Classes:
    def __init__(self, names: dict[str, str]) -> None:
        self.names = names  # by id; the project's own table
        self._exact = {name: class_id for class_id, name in names.items()}
        self._folded: dict[str, set[str]] = {}
        for class_id, name in names.items():
            self._folded.setdefault(spelling(name), set()).add(class_id)

    def find(self, typed: str) -> str | None:
        """The id of the class with this name, or of the only one that differs in case or spacing."""
        alike = self._folded.get(spelling(typed), set())
        return self._exact.get(_tidy(typed)) or (next(iter(alike)) if len(alike) == 1 else None)

    def require(self, typed: str) -> str:
        class_id = self.find(typed)
        if class_id is None:
            closest = nearest(typed, self._exact)
            hint = f" The nearest is {closest!r}." if closest else ""
            raise InvalidAnswerError(
                f"{typed.strip()!r} is not a class.{hint} Correct it, or add it to `labels` in alloop.toml."
            )
        return class_id

    def absent_from(self, names: Iterable[str]) -> list[str]:
        listed = set(map(_tidy, names))
        return [name for name in self.names.values() if name not in listed]

    def declare(self, names: Iterable[str]) -> None:
        """Add the names that are new, exactly as they are spelled."""
        for name in map(_tidy, names):
            if name and name not in self._exact:
                class_id = str(max(map(int, self.names), default=0) + 1)
                self.names[class_id], self._exact[name] = name, class_id
                self._folded.setdefault(spelling(name), set()).add(class_id)


def spelling(name: str) -> str:
    """Equal for the ways that one class gets written. pandas writes 1 as 1.0 in a column with gaps."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", fold(name))


def _tidy(name: str) -> str:
    return " ".join(name.split())
