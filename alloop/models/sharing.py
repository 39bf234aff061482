"""The rule that keeps an item's words out of an exported model.

A model has weights for a word, an n-gram or a spelling only if several items contain it.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

SEVERAL = 3  # items

Part = TypeVar("Part", bound=Hashable)


def shared(items: Iterable[Iterable[Part]]) -> list[Part]:
    """Return the parts that several items contain, commonest first. Repeats within an item count once."""
    counts = Counter(part for parts in items for part in dict.fromkeys(parts))
    return [part for part, times in counts.most_common() if times >= SEVERAL]
