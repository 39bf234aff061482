"""Finds a span from its words, or from offsets that were not counted in code points of the stored text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import accumulate, compress, product
from typing import Any, TypeVar

import regex

Span = tuple[int, int]  # in code points, the end excluded: `text[start:end]`

SLACK = 2  # characters: a start counted from 1, or a space or quotation mark before the words
REMEMBERED = 256  # searches, so that a text is searched once for words that it has many times

# Characters that some programs count differently, and what each adds to the offsets after it.
_MISCOUNTED = [
    (re.compile(r"\r(?=\n)|\0"), -1),
    (re.compile("[\U00010000-\U0010ffff]"), 1),  # JavaScript counts an emoji as two
]
_EMOJI_ENDINGS = "\ufe0e\ufe0f\u20e3"  # the variation selectors and the keycap
_SAME = ["'‘’", '"“”', "-–—"]  # what editors and spreadsheets swap as one types
_GAP = r"(?:\s|\\[nr])+"  # Label Studio writes a line break in a span's text as backslash and n


def meant_by(start: int, candidates: Sequence[Span], text: str) -> Span | None:
    """Of the sorted candidates, the one that begins at `start`, or very near it, by some way of counting."""
    distances: dict[Span, int] = {}
    for counted in _ways_of_counting(text):
        first = bisect_left(candidates, start - SLACK, key=counted)
        for span in candidates[first : bisect_right(candidates, start + SLACK, key=counted)]:
            distances[span] = min(abs(counted(span) - start), distances.get(span, SLACK))
    nearest = [span for span in distances if distances[span] == min(distances.values())]
    return nearest[0] if len(nearest) == 1 else None


@lru_cache(4)
def _ways_of_counting(text: str) -> list[Callable[[Span], int]]:
    """Each gives the start that some program would write for a span."""
    marks = [([match.start() for match in pattern.finditer(text)], step) for pattern, step in _MISCOUNTED]

    def counted(indent: int, chosen: Sequence[bool], span: Span) -> int:
        return span[0] - indent + sum(step * bisect_left(at, span[0]) for at, step in compress(marks, chosen))

    choices = product(*({False, bool(places)} for places, _ in marks))
    return [partial(counted, *way) for way in product({0, len(text) - len(text.lstrip())}, choices)]


@lru_cache(REMEMBERED)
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


def whole_characters(span: Span, text: str) -> Span:
    """A model's span, made to cut no grapheme cluster, such as a flag or a letter with its accent."""
    start, end = span
    if text.isascii() or start == end:
        return trimmed(span, text)
    # A word after an emoji may begin with the emoji's invisible last part. The emoji is not meant then.
    if rest := text[start:end].lstrip(_EMOJI_ENDINGS):
        start = end - len(rest)
    edges = _cluster_edges(text)
    return trimmed((edges[bisect_right(edges, start) - 1], edges[bisect_left(edges, end)]), text)


@lru_cache(4)
def _cluster_edges(text: str) -> list[int]:
    return [0, *accumulate(map(len, regex.findall(r"\X", text)))]


@lru_cache(REMEMBERED)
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
