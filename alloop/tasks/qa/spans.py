"""A label as the log stores it: `12:17` for those characters of the context, or `none`.

Several right answers are joined with `;`, in the order of the context.
"""

from collections.abc import Iterable

import regex

Span = tuple[int, int]  # in code points, the end excluded: `context[start:end]`

UNANSWERABLE = "none"
NO_ANSWER = "No answer"  # as people read and type it

SHARED = 0.5

_SAME = ["'‘’", '"“”', "-–—"]  # what editors and spreadsheets swap as one types


def to_value(spans: Iterable[Span]) -> str:
    return ";".join(f"{start}:{end}" for start, end in sorted(set(spans))) or UNANSWERABLE


def to_spans(value: str) -> list[Span]:
    if value == UNANSWERABLE:
        return []
    return [(int(start), int(end)) for start, _, end in (span.partition(":") for span in value.split(";"))]


def answers(value: str, context: str) -> list[str]:
    return [context[start:end] for start, end in to_spans(value)]


def overlapping(first: str, second: str) -> bool:
    """Whether both say "No answer", or a span of each shares at least half of what the two cover."""
    return first == second or any(
        min(end, other_end) - max(start, other_start)
        >= SHARED * (max(end, other_end) - min(start, other_start))
        for start, end in to_spans(first)
        for other_start, other_end in to_spans(second)
    )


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
