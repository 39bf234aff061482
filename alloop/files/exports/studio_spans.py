"""Checks an export's spans against the words that they quote."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from alloop.files.exports.studio_export import StudioExport
from alloop.files.kinds import AnswerKind
from alloop.files.offsets import covers, meant_by, places_of
from alloop.files.table import as_text
from alloop.notes.files import FileNote


def align_spans(export: StudioExport, texts: Sequence[str]) -> None:
    """Move each span to the words that it quotes, and drop an annotation if it is unclear where those are.

    Older versions of Label Studio, and scripts that import spans, count offsets in other ways.
    """
    findings: dict[FileNote, list[int | str]] = defaultdict(list)
    for index, text in enumerate(texts):
        kept = []
        for annotation in export.annotations[index]:
            parts = [] if annotation.skipped else annotation.parts
            spans = [part.value for part in parts if part.kind == AnswerKind.SPAN]
            found = [finding for span in spans if (finding := _align(span, text))]
            for finding in found:
                findings[finding].append(export.row_numbers[index])
            if FileNote.SPANS_LOST not in found:
                kept.append(annotation)
        export.annotations[index] = kept
    for finding, places in findings.items():
        finding.tell(n=len(places), path=export.path, unit=export.row_word, rows=dict.fromkeys(places))


def _align(span: dict[str, Any], text: str) -> FileNote | None:
    """Correct one span in place, and return the note that says what was wrong with it, if anything."""
    for edge in ("start", "end"):
        digits = as_text(span.get(edge))  # a script may write "7" or 7.0
        if digits.isdecimal() and len(digits) < 10:
            span[edge] = int(digits)
    start, end, quoted = span.get("start"), span.get("end"), span.get("text")
    if not (isinstance(start, int) and isinstance(end, int) and isinstance(quoted, str) and quoted.strip()):
        return None
    if covers((start, end), quoted, text):
        return None
    if not (places := places_of(quoted, text)):
        return FileNote.SPANS_UNQUOTED
    place = places[0] if len(places) == 1 else meant_by(start, places, text)
    if place is None:
        return FileNote.SPANS_LOST
    span["start"], span["end"] = place
    return FileNote.SPANS_MOVED
