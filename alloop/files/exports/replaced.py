"""Suggested entities that an annotator drew over. The editor submits them, though alloop's form hid them."""

from typing import Any

from alloop.files.offsets import Span
from alloop.files.table import as_text

STAMP = "alloop_form_"  # and the highest class id: an unseen control, which tells what form an answer is from
# The stamp's value. A page that was loaded with revision 1 goes on showing a suggestion that is drawn over.
FIRST_REVISION, REVISION = 1, 2
REPLACEABLE = "suggestion_"  # and a number: the id of a suggested entity that gives way to a drawn one


def without_replaced(result: list[dict[str, Any]]) -> list[dict[str, Any]]:
    stamps = [part.get("value") for part in result if as_text(part.get("from_name")).startswith(STAMP)]
    if {"number": FIRST_REVISION} in stamps or not any(map(_is_replaceable, result)):
        return result
    drawn = [_span(part) for part in result if not _is_replaceable(part)]

    def is_drawn_over(part: dict[str, Any]) -> bool:
        start, end = _span(part)
        return any(max(start, other[0]) < min(end, other[1]) for other in drawn)

    return [part for part in result if not (_is_replaceable(part) and is_drawn_over(part))]


def _is_replaceable(part: dict[str, Any]) -> bool:
    return as_text(part.get("id")).startswith(REPLACEABLE)


def _span(part: dict[str, Any]) -> Span:
    """Empty, for a part that is no span."""
    match part.get("value"):
        case {"start": int(start), "end": int(end)}:
            return start, end
    return 0, 0
