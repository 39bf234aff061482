"""Finds a span from its words, or from offsets that were not counted in code points of the stored text."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import product
from typing import Any, TypeVar

import regex

Span = tuple[int, int]  # in code points, the end excluded: `text[start:end]`

SLACK = 2  # characters: a start counted from 1, or a space or quotation mark before the words

# Characters that some programs count differently, and what each adds to the offsets after it.
_MISCOUNTED = [
    (re.compile(r"\r(?=\n)|\0"), -1),
    (re.compile("[\U00010000-\U0010ffff]"), 1),  # JavaScript counts an emoji as two
]
_SAME = ["'‘’", '"“”', "-–—"]  # what editors and spreadsheets swap as one types
_GAP = r"(?:\s|\\[nr])+"  # Label Studio writes a line break in a span's text as backslash and n


def meant_by(start: int, candidates: Sequence[Span], text: str) -> Span | None:
    """The one candidate that begins at `start`, or very near it, by some way of counting."""
    marks = [([match.start() for match in pattern.finditer(text)], step) for pattern, step in _MISCOUNTED]
    indent = len(text) - len(text.lstrip())

    def distance(span: Span) -> int:
        shifts = [(0, -indent), *((0, step * bisect_left(places, span[0])) for places, step in marks)]
        return min(abs(span[0] + sum(shift) - start) for shift in product(*shifts))

    distances = list(map(distance, candidates))
    least = min(distances, default=SLACK + 1)
    return candidates[distances.index(least)] if least <= SLACK and distances.count(least) == 1 else None


def places_of(quoted: str, text: str) -> list[Span]:
    """Where the words that a span quotes are, whatever the spacing between them."""
    words = [re.escape(word) for word in re.split(_GAP, quoted) if word]
    return [match.span(1) for match in re.finditer(f"(?=({_GAP.join(words)}))", text)] if words else []


def covers(span: Span, quoted: str, text: str) -> bool:
    """Whether the offsets hold the quoted words. A form that widens to whole words quotes only a part."""
    utf16_length = len(quoted.encode("utf-16-le")) // 2
    counted_in_utf16 = span[1] - span[0] == utf16_length > len(quoted)
    return not counted_in_utf16 and bool(places_of(quoted, text[span[0] : span[1]]))


def trimmed(span: Span, context: str) -> Span:
    text = context[span[0] : span[1]]
    start = span[0] + len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def occurrences(answer: str, context: str) -> list[Span]:
    """Where an answer is, by the strictest reading that finds it.

    Whole words come before parts of words, and exact characters before those of another case or spacing.
    """
    exact = regex.escape(answer.strip())
    loose = "(?i:" + r"\s+".join("".join(map(_any_form, word)) for word in answer.split()) + ")"
    for pattern in (rf"(?<!\w){exact}(?!\w)", rf"(?<!\w){loose}(?!\w)", exact, loose):
        if found := [match.span() for match in regex.finditer(pattern, context, overlapped=True)]:
            return found
    return []


def _any_form(character: str) -> str:
    return f"[{regex.escape(next((forms for forms in _SAME if character in forms), character))}]"


Marked = TypeVar("Marked", bound=tuple[Any, ...])  # a start, an end and anything more


def without_overlaps(spans: Sequence[Marked]) -> list[Marked]:
    """In order. Of two that overlap the longer stays, or else the earlier."""
    kept: list[Marked] = []
    for span in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        place = bisect_left(kept, span[0], key=lambda other: other[0])
        if not any(
            other[0] < span[1] and span[0] < other[1] for other in kept[max(0, place - 1) : place + 1]
        ):
            kept.insert(place, span)
    return kept
