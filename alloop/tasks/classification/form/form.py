"""The form for choosing one class: its config, its suggestions and its results."""

from collections.abc import Sequence
from typing import ClassVar

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.store.log import NO_CLASS
from alloop.tasks.classes import NO_CLASS_NAME
from alloop.tasks.classification.form import hotkeys
from alloop.tasks.classification.form.choices import PREDICTION, SUGGESTED, choice_form, suggested_choices
from alloop.tasks.classification.labels import SEVERAL
from alloop.tasks.form import Form, Offer, Result, choices_result, ticked
from alloop.tasks.part import Item

MANY_CLASSES = 11  # from this many classes on, the form suggests the `LIKELIEST` few and not just one
LIKELIEST = 5


class ChoiceForm(Form):
    several: ClassVar[bool] = False  # whether an annotator may tick several classes

    def config(self, last: str) -> str:
        classes = self.classes
        if len(classes.names) < 2 - self.several:
            raise AlloopError(
                "Annotators need at least two classes to choose from. "
                "Name them, as in `alloop classes add billing delivery`."
            )
        names, former = classes.for_form()
        titles = self.settings.data.text_column or ["first text", "second text"]
        return choice_form(
            names,
            classes.described(self.settings.annotation.descriptions),
            former,
            hotkeys.assign(list(names), former, last),
            several=self.several,
            titles=dict(zip(self.content_columns, titles, strict=False)),
            no_class=classes.says_no_class(NO_CLASS_NAME),
        )

    @property
    def most_offered(self) -> int:
        return LIKELIEST if len(self.classes.names) >= MANY_CLASSES and not self.several else 1

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        names = {self.classes.stored_name(value): self.classes.names[value] for value in likeliest}
        choices = suggested_choices(names, self.classes.described(self.settings.annotation.descriptions))
        prediction = [part | {"from_name": PREDICTION} for part in self.to_result(likeliest[0], item)]
        return Offer({SUGGESTED: choices}, prediction)

    def offered(self, prediction: Result, data: Item) -> list[str]:
        predicted = [name for part in prediction for name in (part.get("value") or {}).get("choices") or []]
        names = [*predicted, *(choice["alias"] for choice in data.get(SUGGESTED) or [])]
        return list(dict.fromkeys(map(self.classes.require, names)))

    def to_result(self, value: str, item: Item) -> Result:
        return choices_result(
            "label", [NO_CLASS_NAME if value == NO_CLASS else self.classes.stored_name(value)]
        )

    def from_result(self, result: Result, item: Item) -> str | None:
        chosen = ticked(result, "label")
        if len(chosen) > 1:
            raise InvalidAnswerError(f"It has several classes. Choose one. {SEVERAL}")
        return self.classes.answer(chosen[0]) if chosen else None
