"""Decides what the form's search box finds, and keeps Enter from ticking the wrong class.

The box hides each choice whose value does not contain the typed text. A class's value therefore lists its
name, and the phrases that its words make in other orders.

Enter ticks the first choice that is left. So the choices are ordered, and guards are put among them. A guard
is a hidden choice that cannot be ticked. The first choice left is then a class only if the typed text is its
name, or matches no other class.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, groupby, permutations
from math import perm
from os.path import commonprefix

from alloop.tasks.hints import spaced

APART = "\u241f"  # a separator that nobody types, so that no match runs across it
# How many phrases one name may have. The first limit that keeps the form small enough is used.
PHRASE_LIMITS = (400, 150, 70, 30, 12, 6, 2, 0)
MOST_CHARACTERS = 100_000  # in the phrases of all the names
_WORD = re.compile(r'[^\s,;:!?()"]+')


@dataclass
class Tier:
    """A guard and the classes that follow it. The guard's value holds their names' ambiguous parts."""

    guard: str = APART
    # The text that the box searches, by the class's position among the names.
    values: dict[int, str] = field(default_factory=dict)


@lru_cache(maxsize=2)  # Every pull builds the form again.
def tiers(names: tuple[str, ...]) -> list[Tier]:
    """Sort the classes into tiers, in the order in which the form must list them.

    If one class's name also matches another class, it gets an earlier tier, so that it is its own first
    match.
    """
    spellings = [list(dict.fromkeys(filter(None, [n.lower(), spaced(n).lower()]))) for n in names]
    holders = Counter(spelling for own in spellings for spelling in own)
    order = sorted(range(len(names)), key=lambda i: (sum(map(str.isalnum, names[i])), len(names[i])))
    texts = [own + more for own, more in zip(spellings, _phrases(spellings, order), strict=True)]
    shared = _shared_lengths(texts)
    found: list[Tier] = [Tier()]
    in_tier: list[str] = []
    guarded: set[str] = set()
    for index in order:
        value = APART.join(map(_padded, texts[index]))
        if any(spelling in value for spelling in in_tier):
            found.append(Tier())
            in_tier.clear()
        in_tier += spellings[index]
        tier = found[-1]
        tier.values[index] = value
        for text in texts[index]:
            decisive = text in spellings[index] and holders[text] == 1
            for part in _ambiguous_parts(text, shared[index], decisive=decisive):
                if part not in guarded and part not in tier.guard:
                    tier.guard += part + APART
                guarded.add(part)
    return found


def _phrases(spellings: list[list[str]], order: list[int]) -> list[list[str]]:
    """Return the other phrases that match each class.

    No phrase contains the name of a later class in `order`, because that name must match its own class first.
    """
    words = [_WORD.findall(own[-1]) if own else [] for own in spellings]
    for limit in PHRASE_LIMITS:
        phrases, room = [], MOST_CHARACTERS
        for own in words:
            phrases.append(_rearranged(own, limit))
            if (room := room - sum(map(len, phrases[-1]))) < 0:
                break
        else:
            break
    later: list[str] = []
    for index in reversed(order):
        later += spellings[index]
        every = APART.join(phrases[index])
        held = [name for name in later if name in every]
        phrases[index] = [phrase for phrase in phrases[index] if not any(name in phrase for name in held)]
    return phrases


def _rearranged(words: list[str], limit: int) -> list[str]:
    """Return up to `limit` phrases made of a name's words.

    First come all the orderings of as many words as the limit allows, and then the name with words left out.
    """
    size = max(size for size in range(len(words) + 1) if size == 0 or perm(len(words), size) <= limit)
    phrases = [*permutations(words, size)] if size > 1 else []
    inner = words[1:-1]
    if inner and size < len(words) and len(phrases) + 2 ** len(inner) <= limit:
        # A match may start and end anywhere, so the first and last words need never be left out.
        kept = (some for count in range(len(inner) + 1) for some in combinations(inner, count))
        phrases += [(words[0], *some, words[-1]) for some in kept]
    return list(dict.fromkeys(map(" ".join, phrases)))


def _padded(spelling: str) -> str:
    """Put spaces around a name. Otherwise, typing a space after it would match only longer names."""
    return f" {spelling} "


def _shared_lengths(spellings: list[list[str]]) -> list[dict[str, int]]:
    """Return, for each suffix of each name, the length of its longest prefix that another name contains."""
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
    """Yield the longest parts of a spelling that other names contain too.

    A `decisive` spelling must tick its class when typed in full, so it is never yielded whole.
    """
    padded, covered = _padded(spelling), 0
    for start in range(len(padded)):
        end = start + shared[padded[start:]]
        if decisive and start <= 1:
            end = min(end, len(spelling))
        if end > max(start, covered):
            yield padded[start:end]
            covered = end
