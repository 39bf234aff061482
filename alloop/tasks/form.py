"""The base class of a task's Label Studio form, and the helpers that the forms share."""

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

# Every form includes this. It shows the user's chosen columns, and the reason for a review.
DETAILS = (
    '<Header value="$details" size="6" style="white-space: pre-wrap; '
    'font-size: 0.95em; font-weight: normal; opacity: 0.75; margin: 0 0 0.5em"/>'
)
# The field of a Label Studio task's data that quotes the passage which a suggestion rests on, if any.
SUGGESTED_PASSAGE = "suggested_passage"
NO_KEY = "\u2205"  # a key that nobody can press. The editor gives a real one to a control that names none
# The editor numbers the spans, and a CSS class of each span's elements ends in its number. The numbers have
# no limit, so a selector tells the spans apart by these endings.
SPAN_NUMBER_ENDINGS = [f"-{digit}" for digit in range(10)] + [f"{number:02}" for number in range(100)]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]")  # the characters that XML cannot hold


@dataclass(frozen=True)
class Offer:
    """A suggestion, in the form in which it is attached to a Label Studio task."""

    data: dict[str, Any]  # fields for the form to show
    result: Result  # the task's prediction


class Form(TaskPart, ABC):
    """Builds a task's labeling config, and converts between values and Label Studio's results.

    A subclass implements `config`, `to_result` and `from_result`.
    """

    @abstractmethod
    def config(self, last: str) -> str:
        """Return the labeling config, as XML that includes `DETAILS`.

        `last` is the config that it replaces, or "" for a new project. Raise `AlloopError` if annotators
        could not answer yet, for example because there are no classes.
        """

    @abstractmethod
    def to_result(self, value: str, item: Item) -> Result:
        """Return the result that Label Studio would hold if an annotator had given this value."""

    @abstractmethod
    def from_result(self, result: Result, item: Item) -> str | None:
        """Return the value of an annotation's result, or None if the annotator chose nothing.

        Raise `InvalidAnswerError` if the result is not a usable answer.
        """

    @property
    def most_offered(self) -> int:
        """How many of the model's likeliest answers the form shows."""
        return 1

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Return the suggestion for an item, given the model's answers with the likeliest first."""
        return Offer({}, self.to_result(likeliest[0], item))

    def offered(self, prediction: Result, data: Item) -> list[str]:
        """Return the values that a Label Studio task suggests, even if it was made for an older form.

        This is the inverse of `offer`. Raise `InvalidAnswerError` if the suggestion cannot be read.
        """
        return [value for value in [self.from_result(prediction, data)] if value is not None]


def as_html(text: str) -> str:
    """Escape users' text as HTML, keeping its line breaks and indents.

    It uses no `style` attribute, because the server would remove that.
    """
    lines = (escape(_CONTROL.sub("\ufffd", line)).expandtabs(4) for line in text.splitlines())
    return "<br>".join(re.sub(r"^ | (?= )", "&nbsp;", line) for line in lines).replace("$", "&#36;")


def values_from(result: Result, control: str) -> list[dict[str, Any]]:
    """Return the `value` of each part of a result that comes from the named control."""
    return [part.get("value") or {} for part in result if part.get("from_name") == control]


def ticked(result: Result, control: str) -> list[str]:
    """Return the choices that a result has ticked in the named control."""
    return [str(name) for value in values_from(result, control) for name in value.get("choices") or []]


def choices_result(control: str, choices: list[str], field: str = "text") -> Result:
    """Return the result in which these choices are ticked. `field` is the text that they are about."""
    return [{"from_name": control, "to_name": field, "type": "choices", "value": {"choices": choices}}]


def span_result(control: str, item: Item, field: str, span: Span, label: str) -> dict[str, Any]:
    """Return the part of a result that marks a span of the item's `field` with a label."""
    value = {"start": span[0], "end": span[1], "text": item[field][slice(*span)], "labels": [label]}
    return {"from_name": control, "to_name": field, "type": "labels", "value": value}


def xml_tag(tag: str, **attributes: str) -> str:
    """Return a self-closing XML tag with the attributes that are not empty."""
    return f"<{tag} {' '.join(f'{name}={quoteattr(text)}' for name, text in attributes.items() if text)}/>"


def none_tick(words: str = "") -> str:
    """Return the box for answering "none" where an answer is a set. It may show other `words` than its value.

    While it is ticked the form hides the other controls, so it overrides whatever they hold.
    """
    choice = xml_tag("Choice", value=NOTHING_FITS, hotkey="shift+0", html=words)
    control = f'<Choices name="{NO_ANSWER_CONTROL}" toName="text" choice="single">{choice}</Choices>'
    return f'<View className="none">{control}</View>'


def span_style(tasks: Sequence[str], replaced: Sequence[str], also: str = "") -> str:
    """Return the `Style` tag of a form for marking spans, with the `form.css` of each of these tasks.

    The spans that match the CSS selectors in `replaced` are hidden, and `also` get those declarations.
    """
    folder = files(__package__)
    paths = [folder / "spans.css", *(folder / task / "form.css" for task in tasks)]
    sheets = [path.read_text(encoding="utf-8") for path in paths]
    spans = ",\n".join(replaced)
    return f"""<Style>
{"".join(sheets)}
/* The id, which no element has, lets this rule win over all others. */
.htx-highlight:not(#replaced):is({spans}) {{
  background-color: transparent !important; color: inherit !important; border: none;
  outline: none; pointer-events: none; --tag: none;{also}
}}
</Style>"""


def drawn_span(value: dict[str, Any], text: str, what: str) -> Span:
    """Return the span that an annotator marked in `text`, without spaces at its ends.

    Only the offsets are read, because the browser escapes line breaks in the words that it sends. `what` is
    the text's name in error messages.
    """
    start, end = value.get("start"), value.get("end")
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(text)):
        raise InvalidAnswerError(f"Its span is not within the {what}. Highlight the answer again.")
    if not text[start:end].strip():
        raise InvalidAnswerError("Its span holds only spaces. Highlight the answer again.")
    return trimmed((start, end), text)
