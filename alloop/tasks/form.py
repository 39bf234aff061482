"""A task's Label Studio form, and its results both ways."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import Any
from xml.sax.saxutils import quoteattr

from alloop.errors import InvalidAnswerError
from alloop.files.exports.studio_annotations import NO_ANSWER_CONTROL, NOTHING_FITS
from alloop.files.offsets import Span, trimmed
from alloop.tasks.part import Item, TaskPart

Result = list[dict[str, Any]]  # an answer as Label Studio writes it

# Every form shows a task's `details`: the user's chosen columns, and a review's reason.
DETAILS = (
    '<Header value="$details" size="6" style="white-space: pre-wrap; '
    'font-size: 0.95em; font-weight: normal; opacity: 0.75; margin: 0 0 0.5em"/>'
)
# For an answer that is a set. While it is ticked the form hides all else, and so it counts over all else.
NONE_TICK = (
    f'<View className="none"><Choices name="{NO_ANSWER_CONTROL}" toName="text" choice="single">'
    f'<Choice value="{NOTHING_FITS}" hotkey="shift+0"/></Choices></View>'
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]")  # which XML cannot hold


@dataclass(frozen=True)
class Offer:
    """The model's answer, as a task in Label Studio carries it."""

    data: dict[str, Any]  # fields for the form to show
    result: Result  # the task's prediction


class Form(TaskPart, ABC):
    @abstractmethod
    def config(self, last: str) -> str:
        """The labeling config, to follow the `last` one, if any.

        Raises `AlloopError` if they could not answer yet.
        """

    @abstractmethod
    def to_result(self, value: str, item: Item) -> Result: ...

    @abstractmethod
    def from_result(self, result: Result, item: Item) -> str | None:
        """The value, or None if nothing was chosen. Raises `InvalidAnswerError`."""

    @property
    def most_offered(self) -> int:
        """How many of the model's likeliest answers it shows."""
        return 1

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        return Offer({}, self.to_result(likeliest[0], item))

    def offered(self, prediction: Result, data: Item) -> list[str]:
        """The values that a task offers, whichever form it was made for. Raises `InvalidAnswerError`."""
        return [value for value in [self.from_result(prediction, data)] if value is not None]


def as_html(text: str) -> str:
    """Users' text, with its line breaks and indents, and no `style`, which the server would strip."""
    lines = (escape(_CONTROL.sub("\ufffd", line)).expandtabs(4) for line in text.splitlines())
    return "<br>".join(re.sub(r"^ | (?= )", "&nbsp;", line) for line in lines).replace("$", "&#36;")


def values_from(result: Result, control: str) -> list[dict[str, Any]]:
    return [part.get("value") or {} for part in result if part.get("from_name") == control]


def ticked(result: Result, control: str) -> list[str]:
    return [str(name) for value in values_from(result, control) for name in value.get("choices") or []]


def choices_result(control: str, choices: list[str], field: str = "text") -> Result:
    return [{"from_name": control, "to_name": field, "type": "choices", "value": {"choices": choices}}]


def span_result(control: str, item: Item, field: str, span: Span, label: str) -> dict[str, Any]:
    value = {"start": span[0], "end": span[1], "text": item[field][slice(*span)], "labels": [label]}
    return {"from_name": control, "to_name": field, "type": "labels", "value": value}


def xml_tag(tag: str, **attributes: str) -> str:
    return f"<{tag} {' '.join(f'{name}={quoteattr(text)}' for name, text in attributes.items() if text)}/>"


def span_style(task: str, replaced: Sequence[str]) -> str:
    """The style of a form for marking spans. It hides those that the `replaced` CSS selectors match."""
    folder = files(__package__)
    sheets = [
        sheet.read_text(encoding="utf-8") for sheet in (folder / "spans.css", folder / task / "form.css")
    ]
    spans = ",\n".join(replaced)
    return f"""<Style>
{"".join(sheets)}
/* The id, which no element has, lets this rule win over all others. */
.htx-highlight:not(#replaced):is({spans}) {{
  background-color: transparent !important; color: inherit !important; border: none;
  outline: none; pointer-events: none; --tag: none;
}}
</Style>"""


def drawn_span(value: dict[str, Any], text: str, what: str) -> Span:
    """From the offsets alone: the `text` that the browser sends has its line breaks escaped."""
    start, end = value.get("start"), value.get("end")
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(text)):
        raise InvalidAnswerError(f"Its span is not within the {what}. Highlight the answer again.")
    if not text[start:end].strip():
        raise InvalidAnswerError("Its span holds only spaces. Highlight the answer again.")
    return trimmed((start, end), text)
