"""A label as the log stores it: `12:17` for those characters of the context, or `none`.

Several right answers are joined with `;`, in the order of the context.
"""

from bisect import bisect_left
from collections.abc import Iterable

from alloop.files.offsets import Span

UNANSWERABLE = "none"
NO_ANSWER = "No answer"  # as people read and type it

SHARED = 0.5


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
    others = to_spans(second)
    return first == second or any(
        min(end, other_end) - max(start, other_start)
        >= SHARED * (max(end, other_end) - min(start, other_start))
        for start, end in to_spans(first)
        # One that starts further back would share less than half.
        for other_start, other_end in others[
            bisect_left(others, (2 * start - end,)) : bisect_left(others, (end,))
        ]
    )
