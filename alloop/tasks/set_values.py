"""The value of an answer that is a set.

The value lists the parts with spaces between them, so the answer "none" is the empty string. A part is a
class's id, or `start:end:id` for an entity. A `?` may follow, and then the ids of the unknown classes. Those
are the classes that the answer says nothing about, for example because they were added later.
"""

from collections.abc import Iterable

from alloop.store.log import UNKNOWN


def joined(parts: Iterable[str], unknown: Iterable[str] = ()) -> str:
    """Build a value from its parts and the ids of its unknown classes."""
    given = " ".join(sorted(set(parts), key=lambda part: [*map(int, part.split(":"))]))
    suffix = " ".join(sorted(set(unknown) - set(map(class_of, given.split())), key=int))
    return given + (suffix and UNKNOWN + suffix)


def parts_of(value: str) -> list[str]:
    """Return a value's parts, without the suffix of unknown classes."""
    return value.partition(UNKNOWN)[0].split()


def class_of(part: str) -> str:
    """Return the id of a part's class."""
    return part.rpartition(":")[2]


def unknown_of(value: str) -> set[str]:
    """Return the ids of the classes that a value says nothing about. A class that it uses never is one."""
    listed = value.partition(UNKNOWN)[2].replace(UNKNOWN, " ").split()
    return set(listed) - set(map(class_of, parts_of(value)))
