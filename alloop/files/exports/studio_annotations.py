"""Reads one annotation from Label Studio's server or from an export, whichever form it was made with."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from alloop.errors import AlloopError
from alloop.files.exports.replaced import as_seen, stamp_of
from alloop.files.kinds import AnswerKind
from alloop.files.table import as_text

NO_ANSWER_CONTROL = "no_answer"  # in alloop's own forms
NOTHING_FITS = "None of these"  # the choice of that control, where an answer is a set
REJECTED = "A reviewer rejected it."
COPIED = "Label Studio copied it from a prediction or another annotation, and nobody has updated it."
_ONE_WRITE = timedelta(milliseconds=10)  # a new annotation's two times are microseconds apart
_AFTER_REJECTION = ("updated", "accepted", "fixed_and_accepted", "deleted_review")

_NO_ANSWER = re.compile(r"no[ _-]?answer|unanswerable|not[ _-]answerable|(is[ _])?impossible", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """The value of one control of the form."""

    control: str
    target: str  # the name of what it annotates
    value: dict[str, Any]
    origin: str = ""  # `prediction` for a suggestion that was left in place

    @property
    def kind(self) -> AnswerKind | None:
        if "start" in self.value:
            if "choices" in self.value:
                return AnswerKind.SPAN_CHOICES
            # Offsets into HTML, paragraphs or sound are not offsets into a text.
            return AnswerKind.SPAN if "labels" in self.value and "startOffset" not in self.value else None
        return AnswerKind.CHOICES if "choices" in self.value else None

    @property
    def choices(self) -> list[str]:
        return self.value["choices"] if self.kind == AnswerKind.CHOICES else []

    @property
    def span_labels(self) -> list[str]:
        return list(map(as_text, _listed(self.value["labels"]))) if self.kind == AnswerKind.SPAN else []

    @property
    def says_no_answer(self) -> bool:
        return (self.control == NO_ANSWER_CONTROL and self.choices == [NOTHING_FITS]) or any(
            _NO_ANSWER.fullmatch(choice.strip()) for choice in self.choices
        )


@dataclass(frozen=True)
class Annotation:
    """One annotator's answer to a task, or their skip."""

    identity: str  # unique within its task, and unchanged by an edit
    annotator: str | None
    seconds: float | None
    answered_at: datetime | None
    skipped: bool
    parts: list[Part]
    id: str = ""
    rejected: bool = False
    ground_truth: bool = False
    copied: bool = False  # see `is_copied`; a copy has no `parts`
    form: int | None = None  # see `_form_of`
    own_task: bool = False  # whether alloop sent its task, so that it was made with alloop's form


def read_annotation(
    record: dict[str, Any], position: int, where: str, *, own_task: bool = False
) -> Annotation:
    """Parse an annotation's JSON.

    Its `position` stands in for a missing id, and `where` names it in errors.
    """
    author = record.get("completed_by")
    if isinstance(author, dict):
        author = author.get("email") or author.get("id")
    name = as_text(author).strip()
    number, created = as_text(record.get("id")), _moment(record.get("created_at"))
    result, copied = objects(record, "result", where), is_copied(record, own_task=own_task)
    return Annotation(
        # Ids are reused on other servers and after deletions, so the time is included. If either is missing,
        # the author is included too.
        identity=f"{number or position}@{created}{'' if number and created else name}",
        annotator=f"user {name}" if name.isdigit() else name or None,
        seconds=_seconds(record.get("lead_time")),
        answered_at=_last_change(record),
        skipped=bool(record.get("was_cancelled") or record.get("skipped")),
        parts=[] if copied else [*map(_part, as_seen(result))],
        id=number,
        rejected=is_rejected(record),
        ground_truth=as_text(record.get("ground_truth")).lower() == "true",
        copied=copied,
        form=_form_of(result, own_task=own_task),
        own_task=own_task,
    )


def is_copied(record: dict[str, Any], *, own_task: bool = False) -> bool:
    """Return whether a bulk action made the annotation, and nobody has saved it since.

    "Create Annotations From Predictions" is such an action. Deleting the original clears the copy's link to
    it. On alloop's `own_task`, the copy can still be recognised by the names that alloop gives to a
    prediction's parts.
    """
    if _seconds(record.get("lead_time")) is not None:  # The editor always sends this.
        return False
    saved = bool(record.get("updated_by"))
    if not (record.get("parent_prediction") or record.get("parent_annotation")):
        never_saved = "updated_by" in record and not saved
        return own_task and never_saved and any(map(_is_suggestion, record.get("result") or []))
    created, updated = _moment(record.get("created_at")), _moment(record.get("updated_at"))
    return not (saved and created and updated and updated - created > _ONE_WRITE)


def _is_suggestion(part: dict[str, Any] | None) -> bool:
    part = part or {}
    return part.get("from_name") == "prediction" or as_text(part.get("id")).startswith("suggestion")


def _form_of(result: list[dict[str, Any]], *, own_task: bool) -> int | None:
    """Return the highest class id on the page that gave this answer.

    It is 0 for a form of alloop's that had no stamp, and None for a script's answer or another form's.
    """
    # The editor gives every part an `origin`.
    from_own_page = own_task and any("origin" in part for part in result)
    return max(map(stamp_of, result), default=0) or (0 if from_own_page else None)


def is_rejected(record: dict[str, Any]) -> bool:
    """Return whether a reviewer rejected the annotation, and nobody has fixed or accepted it since."""
    action, reviews = record.get("last_action"), _reviews(record)
    refused = bool(reviews) and reviews[-1].get("accepted") is False
    return action == "rejected" or (refused and action not in _AFTER_REJECTION)


def _reviews(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return an annotation's reviews, with the oldest first."""
    reviews = [review for review in _listed(record.get("reviews")) if isinstance(review, dict)]
    return sorted(
        reviews, key=lambda review: _moment(review.get("created_at")) or datetime.max.replace(tzinfo=UTC)
    )


def _last_change(record: dict[str, Any]) -> datetime | None:
    """Return when an annotation last changed. A rejection, or a review that lifts one, counts as a change."""
    moments, reviews = [record.get("updated_at"), record.get("created_at")], _reviews(record)
    edited = next(filter(None, map(_moment, moments)), None)
    ever_rejected = any(review.get("accepted") is False for review in reviews)
    judged = _moment(reviews[-1].get("created_at")) if ever_rejected else None
    return max(filter(None, [edited, judged]), default=None)


def objects(parent: dict[str, Any], name: str, where: str) -> list[dict[str, Any]]:
    """Return the list of objects under `name`, or raise an error if something else is there."""
    found = parent.get(name) or []
    if not isinstance(found, list) or not all(isinstance(item, dict | None) for item in found):
        raise AlloopError(f"{where}: `{name}` should be an array of objects. Export it again, as JSON.")
    return [item for item in found if item]


def result_of(control: str, answer: Any, target: str = "") -> list[dict[str, Any]]:
    """Convert another program's answer to a Label Studio result.

    It can be a class, a list of classes, or spans.
    """
    given = _listed(answer)
    spans = [
        one | {"labels": [one.get("label")]} for one in given if isinstance(one, dict) and "start" in one
    ]
    choices = [one for one in given if not isinstance(one, dict)]
    values = [*spans, *([{"choices": choices}] if choices else [])]
    return [{"from_name": control, "to_name": target, "value": value} for value in values]


def _part(record: dict[str, Any]) -> Part:
    value = dict(record["value"]) if isinstance(record.get("value"), dict) else {}
    chosen = value.get("choices", value.get("taxonomy"))
    if chosen is not None:
        # A taxonomy's choice is the path to it.
        names = (" / ".join(map(as_text, _listed(choice))) for choice in _listed(chosen))
        value["choices"] = [name for name in names if name.strip()]
    control = as_text(record.get("from_name") or record.get("type"))
    return Part(control, as_text(record.get("to_name")), value, as_text(record.get("origin")))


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
