"""Reads annotations from the first release's form for questions, which may still be on a server."""

from typing import Any

Parts = list[dict[str, Any]]


def without_overruled_suggestion(spans: Parts, ticks: Parts) -> tuple[Parts, Parts]:
    """Return the spans and the "No answer" ticks that count.

    That form filled in the model's suggestion, and left it in place when the annotator gave the other kind
    of answer. So where only one of the two is the annotator's, it counts alone.
    """
    if not (spans and ticks) or _is_suggested(spans) == _is_suggested(ticks):
        return spans, ticks
    return ([], ticks) if _is_suggested(spans) else (spans, [])


def _is_suggested(parts: Parts) -> bool:
    return all(part.get("origin") == "prediction" for part in parts)
