"""The value of an answer to a question: `12:17` for those characters of the context, or `none`.

Several right answers are joined with `;`, in the order of the context.
"""

from bisect import bisect_left
from collections.abc import Iterable

from alloop.files.offsets import Span

UNANSWERABLE = "none"
NO_ANSWER = "No answer"  # as people read and type it

SHARED = 0.5  # the intersection over union from which two spans agree


def to_value(spans: Iterable[Span]) -> str:
    return ";".join(f"{start}:{end}" for start, end in sorted(set(spans))) or UNANSWERABLE


def to_spans(value: str) -> list[Span]:
    if value == UNANSWERABLE:
        return []
    return [(int(start), int(end)) for start, _, end in (span.partition(":") for span in value.split(";"))]


def answers(value: str, context: str) -> list[str]:
    """Return the words of each span in a value."""
    return [context[start:end] for start, end in to_spans(value)]


def overlapping(first: str, second: str) -> bool:
    """Return whether two values are equal, or have spans that share at least half of their union."""
    others = to_spans(second)
    return first == second or any(
        min(end, other_end) - max(start, other_start)
        >= SHARED * (max(end, other_end) - min(start, other_start))
        for start, end in to_spans(first)
        # A span that starts further back would share less than half.
        for other_start, other_end in others[
            bisect_left(others, (2 * start - end,)) : bisect_left(others, (end,))
        ]
    )
