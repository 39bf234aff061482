"""The form for choosing classes, with checkboxes in place of radio buttons. See docs/multilabel.md."""

from collections.abc import Sequence
from itertools import islice

from alloop.files.exports.studio_annotations import NO_ANSWER_CONTROL, NOTHING_FITS
from alloop.tasks.classification.form.choices import PREDICTION, SUGGESTED_LABELS, suggested_labels
from alloop.tasks.classification.form.form import ChoiceForm
from alloop.tasks.form import Offer, Result, choices_result, ticked
from alloop.tasks.part import Item
from alloop.tasks.set_values import joined, parts_of

MOST_SUGGESTED = 9  # one for each of the keys Shift+1 to Shift+9


class TickForm(ChoiceForm):
    several = True

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        names = {self.classes.stored_name(each): self.classes.names[each] for each in parts_of(likeliest[0])}
        shown = dict(islice(names.items(), MOST_SUGGESTED))
        choices = suggested_labels(shown, self.classes.described(self.settings.annotation.descriptions))
        return Offer({SUGGESTED_LABELS: choices}, choices_result(PREDICTION, [*names]) if names else [])

    def offered(self, prediction: Result, data: Item) -> list[str]:
        return [joined(super().offered(prediction, data))]

    def to_result(self, value: str, item: Item) -> Result:
        names = [*map(self.classes.stored_name, parts_of(value))]
        return choices_result("labels", names) if names else choices_result(NO_ANSWER_CONTROL, [NOTHING_FITS])

    def from_result(self, result: Result, item: Item) -> str | None:
        if ticked(result, NO_ANSWER_CONTROL):
            return ""
        return joined(map(self.classes.require, ticked(result, "labels"))) or None
