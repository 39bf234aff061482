"""An answer that is a set: its parts with spaces between, so that "none" is the empty string.

A part is a class's id, or `start:end:id` for an entity. After a `?` come the classes that the answer
says nothing about.
"""

from collections.abc import Iterable

from alloop.store.log import UNKNOWN


def joined(parts: Iterable[str], unknown: Iterable[str] = ()) -> str:
    given = " ".join(sorted(set(parts), key=lambda part: [*map(int, part.split(":"))]))
    suffix = " ".join(sorted(set(unknown) - set(map(class_of, given.split())), key=int))
    return given + (suffix and UNKNOWN + suffix)


def parts_of(value: str) -> list[str]:
    return value.partition(UNKNOWN)[0].split()


def class_of(part: str) -> str:
    return part.rpartition(":")[2]


def unknown_of(value: str) -> set[str]:
    """A class that an answer uses is one that its annotator knew."""
    listed = value.partition(UNKNOWN)[2].replace(UNKNOWN, " ").split()
    return set(listed) - set(map(class_of, parts_of(value)))
