"""The Label Studio form for marking entities. See docs/ner.md."""

from collections.abc import Sequence
from importlib.resources import files
from xml.sax.saxutils import quoteattr

from alloop.errors import AlloopError, InvalidAnswerError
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
    says_none,
    values_from,
)
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.part import Item
from alloop.tasks.set_values import joined
from alloop.wording import count

COLOURS = ["#1f63b5", "#0f8a6a", "#b0388f", "#c23b31", "#7a5bd0", "#8a7a10", "#1aa0c4", "#6b7280"]
HINT = (
    "Press a class's key, and drag over the words. Click an entity, and then a key changes its class and "
    "Backspace deletes it."
)


class EntityForm(Form):
    def config(self, last: str, notes: list[str]) -> str:
        names, former = self.classes.for_form()
        if not names:
            raise AlloopError(
                "Annotators need a class to mark. Name some, as in `alloop classes add PERSON PLACE`."
            )
        keys = hotkeys.assign(list(names), former, last, letters=True).held
        described = self.classes.described(self.settings.annotation.descriptions)
        # By id, so that a class keeps its colour.
        colours = {
            self.classes.stored_name(each): COLOURS[(int(each) - 1) % len(COLOURS)]
            for each in self.classes.names
        }
        labels = [
            _label(each, name, shown(name, described.get(each, "")), keys.get(each), colours[each])
            for each, name in names.items()
        ]
        # An annotation or a draft from before a merge has one of these, which is never offered.
        labels += [
            _label(old, f"{names[new]} (was {old})", '<span class="former"></span>', None, colours[new])
            for old, new in former.items()
        ]
        return "\n".join(
            [
                '<View className="alloop">',
                f"<Style>\n{files(__package__).joinpath('form.css').read_text(encoding='utf-8')}</Style>",
                '<View className="controls"><Labels name="entities" toName="text">',
                *labels,
                f'</Labels><View className="beside">{NONE_TICK}',
                '<View className="suggested"><Header size="6" value="$suggested"/></View></View>',
                f'<View className="hint"><Header size="6" value="{HINT}"/></View></View>',
                DETAILS,
                '<View className="item"><Text name="text" value="$text" showLabels="true"/></View>',
                "</View>",
            ]
        )

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Entities are drawn, to be kept. "None" is only named: a tick would look like the annotator's."""
        # The id becomes part of the span's CSS class.
        spans = [part | {"id": f"suggestion{n}"} for n, part in enumerate(self._spans(likeliest[0], item))]
        words = f"{count(len(spans), 'entity', 'entities')}, dashed below" if spans else "none"
        return Offer({"suggested": f"The model suggests {words}"}, spans)

    def to_result(self, value: str, item: Item) -> Result:
        return self._spans(value, item) or choices_result(NO_ANSWER_CONTROL, [NOTHING_FITS])

    def from_result(self, result: Result, item: Item) -> str | None:
        if says_none(result):
            return ""
        parts = []
        for value in values_from(result, "entities"):
            start, end = drawn_span(value, item["text"], "text")
            if not (names := value.get("labels")):
                raise InvalidAnswerError("One of its spans has no class. Choose one, or delete the span.")
            parts += [f"{start}:{end}:{self.classes.require(str(name))}" for name in names]
        return joined(parts) or None

    def _spans(self, value: str, item: Item) -> Result:
        values = (
            {
                "start": start,
                "end": end,
                "text": item["text"][start:end],
                "labels": [self.classes.stored_name(own)],
            }
            for start, end, own in entities_of(value)
        )
        return [
            {"from_name": "entities", "to_name": "text", "type": "labels", "value": value} for value in values
        ]


def _label(stored: str, name: str, html: str, keys: Sequence[str] | None, colour: str) -> str:
    # The name goes into a CSS string, to stand beside each entity.
    value = stored if is_boolean(stored) else no_variables(name).translate(str.maketrans("\"'\\", "”’＼"))
    attributes = {
        "value": value,
        "alias": "" if value == stored else stored,
        "html": html,
        "background": colour,
    }
    attributes["hotkey"] = ",".join(keys or [hotkeys.NO_KEY])
    return f"<Label {' '.join(f'{name}={quoteattr(text)}' for name, text in attributes.items() if text)}/>"
