"""Finds a span from its words, or from offsets that another program counted in a different way."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, compress, product
from typing import Any, TypeVar

import regex

Span = tuple[int, int]  # in code points, the end excluded: `text[start:end]`

SLACK = 2  # characters, to allow for counting from 1, or for a space or quotation mark before the words
CACHED_SEARCHES = 256  # so that a text is searched only once for words that it has many times

# Emoji and rare Chinese characters. Each takes two UTF-16 units, so JavaScript counts it as two characters.
ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# Characters that some programs count differently, and what each adds to the offsets after it.
_MISCOUNTED = [(re.compile(r"\r(?=\n)|\0"), -1), (ASTRAL, 1)]
_EMOJI_ENDINGS = "\ufe0e\ufe0f\u20e3"  # the variation selectors and the keycap
_SAME = ["'‘’", '"“”', "-–—"]  # characters that editors and spreadsheets swap as one types
_GAP = r"(?:\s|\\[nr])+"  # Label Studio writes a line break in a span's text as backslash and n


def meant_by(start: int, candidates: Sequence[Span], text: str) -> Span | None:
    """Return the candidate that begins at `start`, or very near it, by some way of counting characters.

    The candidates must be sorted. The result is None if none is near, or if two are equally near.
    """
    distances: dict[Span, int] = {}
    for counted in _ways_of_counting(text):
        first = bisect_left(candidates, start - SLACK, key=counted)
        for span in candidates[first : bisect_right(candidates, start + SLACK, key=counted)]:
            distances[span] = min(abs(counted(span) - start), distances.get(span, SLACK))
    nearest = [span for span in distances if distances[span] == min(distances.values())]
    return nearest[0] if len(nearest) == 1 else None


@lru_cache(4)
def _ways_of_counting(text: str) -> list[Callable[[Span], int]]:
    """Return a function for each way of counting.

    It gives the start that a program would write for a span.
    """
    marks = [([match.start() for match in pattern.finditer(text)], step) for pattern, step in _MISCOUNTED]

    def counted(indent: int, chosen: Sequence[bool], span: Span) -> int:
        return span[0] - indent + sum(step * bisect_left(at, span[0]) for at, step in compress(marks, chosen))

    choices = product(*({False, bool(places)} for places, _ in marks))
    return [partial(counted, *way) for way in product({0, len(text) - len(text.lstrip())}, choices)]


@lru_cache(CACHED_SEARCHES)
def places_of(quoted: str, text: str) -> list[Span]:
    """Return every span of the text that holds the quoted words, whatever the spacing between them."""
    words = [re.escape(word) for word in re.split(_GAP, quoted) if word]
    return [match.span(1) for match in re.finditer(f"(?=({_GAP.join(words)}))", text)] if words else []


def covers(span: Span, quoted: str, text: str) -> bool:
    """Return whether the span contains the quoted words.

    The span may hold more, because a form that widens a selection to whole words quotes only the selection.
    """
    counted_in_utf16 = span[1] - span[0] == utf16_length(quoted) > len(quoted)
    return not counted_in_utf16 and bool(places_of(quoted, text[span[0] : span[1]]))


def utf16_length(text: str) -> int:
    """Return the length of a text in UTF-16 units, which is how browsers and Excel count."""
    return len(text.encode("utf-16-le")) // 2


def trimmed(span: Span, context: str) -> Span:
    """Return the span without the whitespace at its ends."""
    text = context[span[0] : span[1]]
    start = span[0] + len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def whole_characters(span: Span, text: str) -> Span:
    """Widen a predicted span so that it cuts no grapheme cluster, such as a flag or an accented letter."""
    start, end = span
    if text.isascii() or start == end:
        return trimmed(span, text)
    # A span after an emoji may begin with the emoji's invisible last code point. That code point is dropped,
    # so that the span does not grow to include the emoji.
    if rest := text[start:end].lstrip(_EMOJI_ENDINGS):
        start = end - len(rest)
    edges = _cluster_edges(text)
    return trimmed((edges[bisect_right(edges, start) - 1], edges[bisect_left(edges, end)]), text)


@lru_cache(4)
def _cluster_edges(text: str) -> list[int]:
    return [0, *accumulate(map(len, regex.findall(r"\X", text)))]


@lru_cache(CACHED_SEARCHES)
def occurrences(answer: str, context: str) -> list[Span]:
    """Return the spans of the context that hold an answer, using the strictest search that finds any."""
    return next(filter(None, searches(answer, context)), [])


def searches(answer: str, context: str) -> Iterator[list[Span]]:
    """Yield the spans that ever looser searches find for an answer.

    Whole words are tried before parts of words, and exact characters before a different case or spacing.
    """
    exact = regex.escape(answer.strip())
    loose = "(?i:" + r"\s+".join("".join(map(_any_form, word)) for word in answer.split()) + ")"
    for pattern in (rf"(?<!\w){exact}(?!\w)", rf"(?<!\w){loose}(?!\w)", exact, loose):
        yield [match.span() for match in regex.finditer(pattern, context, overlapped=True)]


def _any_form(character: str) -> str:
    return f"[{regex.escape(next((forms for forms in _SAME if character in forms), character))}]"


Marked = TypeVar("Marked", bound=tuple[Any, ...])  # a start, an end and anything more


def without_overlaps(spans: Sequence[Marked]) -> list[Marked]:
    """Return the spans in order and without overlaps.

    Where two overlap, the longer one is kept. Of two that are equally long, the earlier one is kept.
    """
    kept: list[Marked] = []
    for span in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        place = bisect_left(kept, span[0], key=lambda other: other[0])
        if not any(
            other[0] < span[1] and span[0] < other[1] for other in kept[max(0, place - 1) : place + 1]
        ):
            kept.insert(place, span)
    return kept
