"""How the model does on each class, and what it takes the weak ones for."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from alloop.frames import Scored
from alloop.tasks.classes import Classes
from alloop.tasks.set_values import class_of, parts_of, unknown_of

FEWEST_CHECKED = 5  # of a class, for its score to mean anything
PRIOR_CHANCES = 4  # at the overall F1, so that a few unlucky items do not lead the table
NOTHING = "nothing"


@dataclass(frozen=True)
class ClassResult:
    name: str
    checked: int  # people's answers that have it
    precision: float | None
    recall: float | None
    f1: float | None
    taken_for: str | None  # most often, when it is missed

    @property
    def is_known(self) -> bool:
        return self.checked >= FEWEST_CHECKED


def class_results(classes: Classes, scored: Scored) -> list[ClassResult]:
    """Every class, the weakest first, and last those with too little evidence."""
    names, hits, said, gold = classes.names, Counter[str](), Counter[str](), Counter[str]()
    instead: dict[str, Counter[str]] = defaultdict(Counter)
    for value, predicted in zip(scored["value"], scored["predicted"], strict=True):
        right = set(parts_of(value))
        guessed = {part for part in parts_of(predicted) if class_of(part) not in unknown_of(value)}
        for counter, parts in [(hits, right & guessed), (said, guessed), (gold, right)]:
            counter.update(map(class_of, parts))
        for part in right - guessed:
            rivals = [names[class_of(each)] for each in sorted(guessed - right) if _same_place(part, each)]
            instead[class_of(part)].update(rivals or [NOTHING])
    overall = 2 * hits.total() / max(1, said.total() + gold.total())

    def weakness(each: str) -> tuple[bool, float]:
        f1 = (2 * hits[each] + PRIOR_CHANCES * overall) / (said[each] + gold[each] + PRIOR_CHANCES)
        return (False, f1) if gold[each] >= FEWEST_CHECKED else (True, -gold[each])

    return [
        ClassResult(
            names[each],
            gold[each],
            hits[each] / said[each] if said[each] else None,
            hits[each] / gold[each] if gold[each] else None,
            2 * hits[each] / (said[each] + gold[each]) if gold[each] else None,
            _commonest(instead[each], names[each]),
        )
        for each in sorted(names, key=weakness)
    ]


def _commonest(instead: Counter[str], own: str) -> str | None:
    name = max(instead, key=instead.__getitem__, default=None)
    return "itself, with other borders" if name == own else name


def _same_place(first: str, second: str) -> bool:
    """Always for classes, and for entities if they overlap."""
    one, other = ([*map(int, part.split(":")[:-1])] for part in (first, second))
    return not one or (one[0] < other[1] and other[0] < one[1])
