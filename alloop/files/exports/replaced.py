"""Drops the suggested spans that an annotator drew over, or whose class their page lacked.

alloop's form hides them, but Label Studio's editor still submits them.
"""

import re
from typing import Any

from alloop.files.offsets import Span
from alloop.files.table import as_text

# A hidden control is named with this prefix and the highest class id, to show which form gave an answer.
STAMP = "alloop_form_"
# The stamp's value is the form's revision. A page with revision 1 still shows a suggestion that was drawn
# over, so that suggestion is a part of the answer.
FIRST_REVISION, REVISION = 1, 2
REPLACEABLE = "suggestion_"  # followed by a number, the id of a suggested entity that a drawn one replaces
# A suggested answer's id has this prefix. The same words may answer two questions, so only a span that is
# drawn for the same question replaces it.
REPLACEABLE_ANSWER = f"{REPLACEABLE}answer_"
# The id of a suggested entity or answer ends in this and the id of its class or question.
FOR_CLASS = "_for"

_STAMPED = re.compile(rf"{STAMP}(\d{{1,9}})")
_SUGGESTED_SPAN = re.compile(rf"suggestion\w*{FOR_CLASS}(\d{{1,9}})")


def stamp_of(part: dict[str, Any]) -> int:
    """Return the class id in a stamp's name, or 0 if this part of a result is not a stamp."""
    found = _STAMPED.fullmatch(as_text(part.get("from_name")))
    return int(found[1]) if found else 0


def as_seen(result: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the parts of an annotation's result that the annotator's page showed."""
    last_id = max(map(stamp_of, result), default=0)
    # A page that was opened before a class was added still receives the suggestions for that class.
    return [p for p in _without_replaced(result) if not (stamp_of(p) or 0 < last_id < _suggested_for(p))]


def _suggested_for(part: dict[str, Any]) -> int:
    """Return the id of the class for which a span was suggested, or 0 if the part's id names none."""
    found = _SUGGESTED_SPAN.fullmatch(as_text(part.get("id")))
    return int(found[1]) if found else 0


def _without_replaced(result: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return an annotation's result without the suggestions that overlap a span that the annotator drew."""
    stamps = [part.get("value") for part in result if as_text(part.get("from_name")).startswith(STAMP)]
    if {"number": FIRST_REVISION} in stamps or not any(map(_is_replaceable, result)):
        return result
    drawn = [part for part in result if not _is_replaceable(part)]

    def is_drawn_over(part: dict[str, Any]) -> bool:
        start, end = _span(part)
        is_answer = as_text(part["id"]).startswith(REPLACEABLE_ANSWER)
        rivals = (_span(other) for other in drawn if not is_answer or _labels(other) == _labels(part))
        return any(max(start, other[0]) < min(end, other[1]) for other in rivals)

    return [part for part in result if not (_is_replaceable(part) and is_drawn_over(part))]


def _is_replaceable(part: dict[str, Any]) -> bool:
    return as_text(part.get("id")).startswith(REPLACEABLE)


def _labels(part: dict[str, Any]) -> Any:
    return value.get("labels") if isinstance(value := part.get("value"), dict) else None


def _span(part: dict[str, Any]) -> Span:
    """Return a part's span, or an empty span if the part is not one."""
    match part.get("value"):
        case {"start": int(start), "end": int(end)}:
            return start, end
    return 0, 0
