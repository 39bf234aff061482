"""The Label Studio form for marking entities. See docs/ner.md."""

from collections.abc import Sequence
from typing import Any

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.files.exports.replaced import FIRST_REVISION, REPLACEABLE, STAMP
from alloop.files.exports.studio_annotations import NO_ANSWER_CONTROL, NOTHING_FITS
from alloop.tasks.classification.form import hotkeys
from alloop.tasks.classification.form.choices import is_boolean, no_variables, shown
from alloop.tasks.form import (
    DETAILS,
    NONE_TICK,
    Form,
    Offer,
    Result,
    choices_result,
    drawn_span,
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
FEW_CLASSES = 6  # as many as fit in two rows, with their descriptions
NAMED_SUGGESTIONS = 40  # how many suggested entities get a CSS selector of their own


class EntityForm(Form):
    control = "entities"

    def config(self, last: str) -> str:
        names, former = self.classes.for_form()
        if not names:
            raise AlloopError(
                "Annotators need a class to mark. Name some, as in `alloop classes add PERSON PLACE`."
            )
        keys = hotkeys.assign(list(names), former, last, letters=True)
        described = self.classes.described(self.settings.annotation.descriptions)
        # Colours are assigned by id, so that a class keeps its colour.
        colours = {
            self.classes.stored_name(each): COLOURS[(int(each) - 1) % len(COLOURS)]
            for each in self.classes.names
        }
        labels = [
            _label(each, name, shown(name, described.get(each, "")), keys.get(each), colours[each])
            for each, name in names.items()
        ]
        # These hidden labels are for annotations and drafts that use a class from before a merge.
        labels += [
            _label(old, f"{names[new]} (was {old})", '<span class="former"></span>', None, colours[new])
            for old, new in former.items()
        ]
        return "\n".join(
            [
                '<View className="alloop">',
                span_style("ner", _drawn_over()),
                f'<View className="controls{" many" if len(names) > FEW_CLASSES else ""}">',
                f'<Labels name="{self.control}" toName="text">',
                *labels,
                f'</Labels><View className="beside">{NONE_TICK}',
                '<View className="suggested"><Header size="6" value="$suggested"/></View></View>',
                f'<View className="hints"><View className="hint"><Header size="6" value="{HINT}"/></View>',
                f'<View className="hint editing"><Header size="6" value="{EDITING}"/></View></View></View>',
                DETAILS,
                '<View className="item drawn-on"><Text name="text" value="$text" showLabels="true"/></View>',
                "</View>",
            ]
        )

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Draw the suggested entities on the text, for the annotator to keep or replace.

        A suggestion of "none" is only shown in words, because a ticked box would look like their own answer.
        """
        # The id becomes part of the span's CSS class. Spans that cross lines come first, because they need
        # one of the `NAMED_SUGGESTIONS` selectors.
        parts = sorted(
            self._spans(likeliest[0], item), key=lambda p: {"\n", "\r"}.isdisjoint(p["value"]["text"])
        )
        spans = [part | {"id": f"{REPLACEABLE}{number}"} for number, part in enumerate(parts)]
        words = f"{count(len(spans), 'entity', 'entities')}, dashed below" if spans else "none"
        return Offer({"suggested": f"The model suggests {words}"}, spans)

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
                raise InvalidAnswerError("One of its spans has no class. Choose one, or delete the span.")
            parts += [f"{start}:{end}:{self.classes.require(str(name))}" for name in names]
        return joined(parts) or None

    def _spans(self, value: str, item: Item) -> Result:
        return [
            span_result(self.control, item, "text", (start, end), self.classes.stored_name(class_id))
            for start, end, class_id in entities_of(value)
        ]


def _is_blank(value: dict[str, Any], text: str) -> bool:
    match value:
        case {"start": int(start), "end": int(end)} if 0 <= start < end <= len(text):
            return text[start:end].isspace()
    return False


def _drawn_over() -> list[str]:
    """Return CSS selectors for the suggestions that an annotator drew over, so that the form hides them.

    These are the suggestions that `without_replaced` drops. The editor nests the elements of spans that
    overlap. A span that crosses lines has an element on each line, and only a selector with its id reaches
    them all.
    """
    form = f'.alloop:not(:has([name^="{STAMP}"][value="{FIRST_REVISION}"]))'
    any_one = f'[class*="highlight-{REPLACEABLE}"]'
    own = f".htx-highlight:not({any_one})"
    named = (f'[class*="{REPLACEABLE}{number}-"]' for number in range(NAMED_SUGGESTIONS))
    selectors = [f"{form} {own} {any_one}", f"{form} {any_one}:has({own})"]
    return selectors + [f"{form}:has({own} {one}, {one} {own}) {one}" for one in named]


def _label(stored: str, name: str, html: str, keys: Sequence[str] | None, colour: str) -> str:
    # The name is shown beside each entity through a CSS string, so it can have no quotes or backslashes.
    value = stored if is_boolean(stored) else no_variables(name).translate(str.maketrans("\"'\\", "”’＼"))
    alias, hotkey = "" if value == stored else stored, ",".join(keys or [hotkeys.NO_KEY])
    return xml_tag("Label", value=value, alias=alias, html=html, background=colour, hotkey=hotkey)
