"""An annotation in a Label Studio export, from a project with any form."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from alloop.errors import AlloopError
from alloop.ingest.table import as_text

CHOICES, SPAN = "choices", "span"

_NO_ANSWER = re.compile(r"no[ _-]?answer|unanswerable|not[ _-]answerable|(is[ _])?impossible", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """What one control of the form was given."""

    control: str
    target: str  # the name of what it annotates
    value: dict[str, Any]

    @property
    def kind(self) -> str | None:
        if "start" in self.value:
            # Offsets into HTML, paragraphs or sound are not offsets into a text.
            return SPAN if "labels" in self.value and "startOffset" not in self.value else None
        return CHOICES if "choices" in self.value else None

    @property
    def choices(self) -> list[str]:
        return self.value["choices"] if self.kind == CHOICES else []

    @property
    def says_no_answer(self) -> bool:
        return any(_NO_ANSWER.fullmatch(choice.strip()) for choice in self.choices)


@dataclass(frozen=True)
class Annotation:
    identity: str  # within its task, and the same after an edit
    annotator: str | None
    seconds: float | None
    answered_at: datetime | None
    skipped: bool
    parts: list[Part]


def read_annotation(record: dict[str, Any], position: int, where: str) -> Annotation:
    author = record.get("completed_by")
    if isinstance(author, dict):
        author = author.get("email") or author.get("id")
    name = as_text(author).strip()
    return Annotation(
        # Ids are used again on another server, and after a deletion.
        identity=f"{as_text(record.get('id')) or position}@{_moment(record.get('created_at'))}",
        annotator=f"user {name}" if name.isdigit() else name or None,
        seconds=_seconds(record.get("lead_time")),
        answered_at=_moment(record.get("updated_at")) or _moment(record.get("created_at")),
        skipped=bool(record.get("was_cancelled") or record.get("skipped")),
        parts=[_part(part) for part in objects(record, "result", where)],
    )


def objects(parent: dict[str, Any], name: str, where: str) -> list[dict[str, Any]]:
    found = parent.get(name) or []
    if not isinstance(found, list) or not all(isinstance(item, dict | None) for item in found):
        raise AlloopError(f"{where}: `{name}` should be an array of objects. Export it again, as JSON.")
    return [item for item in found if item]


def _part(record: dict[str, Any]) -> Part:
    value = dict(record["value"]) if isinstance(record.get("value"), dict) else {}
    chosen = value.get("choices", value.get("taxonomy"))
    if chosen is not None:
        # A taxonomy's choice is the path to it.
        names = (" / ".join(map(as_text, _listed(choice))) for choice in _listed(chosen))
        value["choices"] = [name for name in names if name.strip()]
    return Part(as_text(record.get("from_name") or record.get("type")), as_text(record.get("to_name")), value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _seconds(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _moment(value: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(as_text(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
