"""What makes the form's search box safe.

The box hides each choice whose value lacks the typed text, and Enter ticks the first one left, even when
nothing is typed. So the choices are ordered, and unseen guards that cannot be ticked are put among them, such
that the first one left is a class only if the text is that class's name, or is in no other class's name.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os.path import commonprefix

from alloop.tasks.hints import spaced

APART = "\u241f"  # nobody types it, so no match runs across it


@dataclass
class Tier:
    """Names of which none holds another, behind a guard that holds all their ambiguous parts."""

    guard: str = APART
    values: dict[int, str] = field(default_factory=dict)  # what the box searches, by the name's position


def tiers(names: Sequence[str]) -> list[Tier]:
    """A name that is part of another comes in an earlier tier, and so is the first match for itself."""
    spellings = [list(dict.fromkeys(filter(None, [n.lower(), spaced(n).lower()]))) for n in names]
    holders = Counter(spelling for own in spellings for spelling in own)
    shared = _shared_lengths(spellings)
    found: list[Tier] = [Tier()]
    in_tier: list[str] = []
    for index in sorted(range(len(names)), key=lambda i: (sum(map(str.isalnum, names[i])), len(names[i]))):
        value = APART.join(map(_padded, spellings[index]))
        if any(spelling in value for spelling in in_tier):
            found.append(Tier())
            in_tier.clear()
        in_tier += spellings[index]
        tier = found[-1]
        tier.values[index] = value
        for spelling in spellings[index]:
            for part in _ambiguous_parts(spelling, shared[index], decisive=holders[spelling] == 1):
                if part not in tier.guard:
                    tier.guard += part + APART
    return found


def held_by_others(found: Sequence[Tier]) -> set[int]:
    """The positions of the names that one may type on the way to another."""
    every = APART.join(value for tier in found for value in tier.values.values())
    return {
        index
        for tier in found[:-1]
        for index, value in tier.values.items()
        if any(every.count(name) > value.count(name) for name in map(str.strip, value.split(APART)))
    }


def _padded(spelling: str) -> str:
    """Or a name with a space after it would match only a longer name."""
    return f" {spelling} "


def _shared_lengths(spellings: list[list[str]]) -> list[dict[str, int]]:
    """For each name's suffixes: how many of their first characters are also in another name."""
    suffixes = sorted(
        (padded[start:], index)
        for index, own in enumerate(spellings)
        for padded in map(_padded, own)
        for start in range(len(padded))
    )
    # In sorted order, the longest common prefix is with the nearest suffix of another name.
    runs = [(index, [suffix for suffix, _ in run]) for index, run in groupby(suffixes, lambda pair: pair[1])]
    lengths: list[dict[str, int]] = [{} for _ in spellings]
    for place, (index, run) in enumerate(runs):
        before = runs[place - 1][1][-1] if place else ""
        after = runs[place + 1][1][0] if place + 1 < len(runs) else ""
        for suffix in run:
            lengths[index][suffix] = max(len(commonprefix([suffix, other])) for other in (before, after))  # noqa: RUF071
    return lengths


def _ambiguous_parts(spelling: str, shared: dict[str, int], *, decisive: bool) -> Iterator[str]:
    """The longest parts that other names have too. A `decisive` spelling is never among them whole."""
    padded, covered = _padded(spelling), 0
    for start in range(len(padded)):
        end = start + shared[padded[start:]]
        if decisive and start <= 1:
            end = min(end, len(spelling))
        if end > max(start, covered):
            yield padded[start:end]
            covered = end
