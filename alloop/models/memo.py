"""An in-memory cache of what training computes again and again, in every epoch or in each fit of a curve."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Generic, TypeVar

STATES_BYTES = 500_000_000  # the budget for a frozen encoder's states

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(Generic[Key, Value]):
    """Keeps values until their sizes use up a budget of bytes, and keeps no new ones after that.

    Nothing is evicted. Training reads its items in a cycle, and a cache that evicted the least recently used
    value would then miss every time.
    """

    def __init__(self, budget: int, known: MutableMapping[Key, Value]) -> None:
        self._room, self.known = budget, known

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def keep(self, values: Mapping[Key, Value], size: int) -> None:
        """Keep these values, which take `size` bytes in all, if they fit."""
        self._room -= size
        if not self.is_full:
            self.known.update(values)

    def fetch(
        self, keys: Sequence[Key], compute: Callable[[list[Key]], tuple[Iterable[Value], int]]
    ) -> list[Value]:
        """Return each key's value. `compute` gives the values of the unknown keys, and their size in all."""
        fresh: dict[Key, Value] = {}
        if new := [key for key in dict.fromkeys(keys) if key not in self.known]:
            values, size = compute(new)
            self.keep(fresh := dict(zip(new, values, strict=True)), size)
        return [fresh[key] if key in fresh else self.known[key] for key in keys]
