"""The value of an answer that is a set.

The value lists the parts with spaces between them, so the answer "none" is the empty string. A part is a
class's id, or `start:end:id` for an entity. A `?` may follow, and then the ids of the unknown classes. Those
are the classes that the answer says nothing about, for example because they were added later.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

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


def only_classes(value: str, classes: Collection[str]) -> str:
    """Return the parts of a value that have one of these classes, as a value with no suffix."""
    return " ".join(part for part in parts_of(value) if class_of(part) in classes)


def forgetting(value: str, classes: Collection[str]) -> str:
    """Return a value that says nothing about these classes, and is otherwise the same."""
    kept = (part for part in parts_of(value) if class_of(part) not in classes)
    return joined(kept, [*unknown_of(value), *classes])


def comparable_parts(predicted: str, value: str) -> tuple[set[str], set[str]]:
    """Return the predicted parts and the true ones, without predictions of a class that is left unknown."""
    unknown = unknown_of(value)
    return {part for part in parts_of(predicted) if class_of(part) not in unknown}, set(parts_of(value))


def tallies(classes: Iterable[str], predicted: Iterable[str], values: Sequence[str]) -> NDArray[np.float64]:
    """Count the matching, predicted and true parts, in an array of shape (3, items, classes)."""
    columns = {class_id: column for column, class_id in enumerate(classes)}
    counts = np.zeros((3, len(values), len(columns)))
    for row, (guess, value) in enumerate(zip(predicted, values, strict=True)):
        said, gold = comparable_parts(guess, value)
        for kind, parts in enumerate((said & gold, said, gold)):
            for part in parts:
                counts[kind, row, columns[class_of(part)]] += 1
    return counts
