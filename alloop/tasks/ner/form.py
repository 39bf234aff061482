"""The Label Studio form for marking entities, and its base class. See docs/ner.md."""

from abc import ABC
from collections.abc import Sequence
from typing import Any, ClassVar

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.exports.replaced import FIRST_REVISION, FOR_CLASS, REPLACEABLE, STAMP
from alloop.files.exports.studio_annotations import NO_ANSWER_CONTROL, NOTHING_FITS
from alloop.nouns import worded
from alloop.tasks.classification.form import hotkeys
from alloop.tasks.classification.form.choices import is_boolean, no_variables, shown
from alloop.tasks.form import (
    DETAILS,
    NO_KEY,
    Form,
    Offer,
    Result,
    choices_result,
    drawn_span,
    none_tick,
    span_result,
    span_style,
    ticked,
    values_from,
    xml_tag,
)
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.part import Item
from alloop.tasks.set_values import joined
from alloop.wording import count

COLOURS = ["#1f63b5", "#0f8a6a", "#b0388f", "#c23b31", "#7a5bd0", "#8a7a10", "#1aa0c4", "#6b7280"]
HINT = (
    "Press a class's key, and drag over the words. That replaces any suggestion there. "
    "To change or delete an entity, click it."
)
EDITING = (
    "Press Esc before you mark the next entity. Until then, class keys change this one (Ctrl+Z undoes that), "
    "and Backspace deletes it."
)
SUGGESTED = '<View className="suggested"><Header size="6" value="$suggested"/></View>'
TEXT = '<View className="item drawn-on"><Text name="text" value="$text" showLabels="true"/></View>'
FEW_CLASSES = 6  # as many as fit in two rows, with their descriptions
NAMED_SUGGESTIONS = 40  # how many suggested entities get a CSS selector of their own


class MarkingForm(Form, ABC):
    """A form on which an annotator chooses a class, and then marks words of the text with it."""

    control: ClassVar[str]  # the name of the `Labels` tag

    def to_result(self, value: str, item: Item) -> Result:
        return self._spans(value, item) or choices_result(NO_ANSWER_CONTROL, [NOTHING_FITS])

    def from_result(self, result: Result, item: Item) -> str | None:
        if ticked(result, NO_ANSWER_CONTROL):
            return ""
        parts, values = [], values_from(result, self.control)
        # A span of only spaces is an accident, and is ignored. It is an error only if it is the only kind.
        for value in [each for each in values if not _is_blank(each, item["text"])] or values:
            start, end = drawn_span(value, item["text"], "text")
            if not (names := value.get("labels")):
                raise InvalidAnswerError(
                    worded("One of its spans has no class. Choose one, or delete the span.")
                )
            parts += [f"{start}:{end}:{self.classes.require(str(name))}" for name in names]
        return joined(parts) or None

    def _spans(self, value: str, item: Item) -> Result:
        return [
            span_result(self.control, item, "text", (start, end), self.classes.stored_name(class_id))
            for start, end, class_id in entities_of(value)
        ]

    def _suggested(self, part: dict[str, Any], name: str) -> dict[str, Any]:
        """Give a suggested span an id that starts with this `name`. It becomes part of its CSS class."""
        return part | {"id": f"{name}{FOR_CLASS}{self.classes.require(part['value']['labels'][0])}"}

    def _for_later_classes(self) -> str:
        """Return the CSS selector for the suggestions whose class is added after this form is loaded.

        The page cannot name that class, so it hides them, and `as_seen` drops them from the answer.
        """
        known = ",".join(f'[class*="{FOR_CLASS}{each + 1}-"]' for each in range(self.classes.last_id))
        return f'[class*="highlight-suggestion"][class*="{FOR_CLASS}"]:not({known})'


class EntityForm(MarkingForm):
    control = "entities"

    def config(self, last: str) -> str:
        names, former = self.classes.for_form()
        if not names:
            raise AlloopError(
                "Annotators need a class to mark. Name some, as in `alloop classes add PERSON PLACE`."
            )
        keys = hotkeys.assign(list(names), former, last, letters=True)
        described = self.classes.described(self.settings.annotation.descriptions)
        colours = {self.classes.stored_name(each): colour_of(each) for each in self.classes.names}
        labels = [
            label_tag(each, name, shown(name, described.get(each, "")), keys.get(each), colours[each])
            for each, name in names.items()
        ]
        # These hidden labels are for annotations and drafts that use a class from before a merge.
        labels += [
            label_tag(old, f"{names[new]} (was {old})", '<span class="former"></span>', None, colours[new])
            for old, new in former.items()
        ]
        return "\n".join(
            [
                '<View className="alloop">',
                span_style(["ner"], [self._for_later_classes(), *_drawn_over()]),
                f'<View className="controls{" many" if len(names) > FEW_CLASSES else ""}">',
                f'<Labels name="{self.control}" toName="text">',
                *labels,
                f'</Labels><View className="beside">{none_tick()}',
                f"{SUGGESTED}</View>",
                f"{hints(HINT, EDITING)}</View>",
                DETAILS,
                TEXT,
                "</View>",
            ]
        )

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Draw the suggested entities on the text, for the annotator to keep or replace.

        A suggestion of "none" is only shown in words, because a ticked box would look like their own answer.
        """
        # Spans that cross lines come first, because they need one of the `NAMED_SUGGESTIONS` selectors.
        parts = sorted(
            self._spans(likeliest[0], item), key=lambda p: {"\n", "\r"}.isdisjoint(p["value"]["text"])
        )
        spans = [self._suggested(part, f"{REPLACEABLE}{number}") for number, part in enumerate(parts)]
        words = f"{count(len(spans), 'entity', 'entities')}, dashed below" if spans else "none"
        return Offer({"suggested": f"The model suggests {words}"}, spans)


def _is_blank(value: dict[str, Any], text: str) -> bool:
    match value:
        case {"start": int(start), "end": int(end)} if 0 <= start < end <= len(text):
            return text[start:end].isspace()
    return False


def _drawn_over() -> list[str]:
    """Return CSS selectors for the suggestions that an annotator drew over, so that the form hides them.

    These are the suggestions that `as_seen` drops. The editor nests the elements of spans that
    overlap. A span that crosses lines has an element on each line, and only a selector with its id reaches
    them all.
    """
    form = f'.alloop:not(:has([name^="{STAMP}"][value="{FIRST_REVISION}"]))'
    any_one = f'[class*="highlight-{REPLACEABLE}"]'
    own = f".htx-highlight:not({any_one})"
    # In drafts and annotations from an earlier form, the id ends after the number.
    ids = (f"{REPLACEABLE}{number}" for number in range(NAMED_SUGGESTIONS))
    named = (f':is([class*="{each}_"],[class*="{each}-"])' for each in ids)
    selectors = [f"{form} {own} {any_one}", f"{form} {any_one}:has({own})"]
    return selectors + [f"{form}:has({own} {one}, {one} {own}) {one}" for one in named]


def hints(usual: str, editing: str) -> str:
    """Return the line of help, which shows the words for `editing` while a span is selected."""
    return (
        f'<View className="hints"><View className="hint"><Header size="6" value="{usual}"/></View>\n'
        f'<View className="hint editing"><Header size="6" value="{editing}"/></View></View>'
    )


def colour_of(class_id: str) -> str:
    """Return a class's colour. It depends on the id alone, so that the class keeps it."""
    return COLOURS[(int(class_id) - 1) % len(COLOURS)]


def tag_text(stored: str, name: str) -> str:
    """Return the name that the editor shows beside each span of a class."""
    # The editor puts it into a CSS string, so it can have no quotes or backslashes.
    return stored if is_boolean(stored) else no_variables(name).translate(str.maketrans("\"'\\", "”’＼"))


def label_tag(stored: str, name: str, html: str, keys: Sequence[str] | None, colour: str) -> str:
    """Return the `Label` tag of a class, whose annotations hold the `stored` name."""
    value = tag_text(stored, name)
    alias, hotkey = "" if value == stored else stored, ",".join(keys or [NO_KEY])
    return xml_tag("Label", value=value, alias=alias, html=html, background=colour, hotkey=hotkey)
