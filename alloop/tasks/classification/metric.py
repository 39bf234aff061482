"""Scores classifiers by accuracy, macro F1 or one class's F1, and lists the classes that they confuse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Examples
from alloop.results import MistakeKind
from alloop.store.log import NO_CLASS
from alloop.tasks.listing import Cell, Listing
from alloop.tasks.metric import Counts, Metric, Mistake, Scores

SHOWN_CONFUSIONS = 12
UNEVEN = 2 / 3  # if one class has this share of the items, accuracy flatters, so macro F1 is listed first


class Accuracy(Metric):
    name = "accuracy"

    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        return Counts.of(np.array(predicted, object) == items["value"].to_numpy())

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        said, gold = np.split(pd.get_dummies(pd.Series([*predicted, *items["value"]])).to_numpy(), 2)
        usual, macro = super().all_counts(predicted, items), {"macro_f1": Counts.f1(said & gold, said, gold)}
        return macro | usual if gold.sum(0).max(initial=0) >= UNEVEN * len(gold) else usual | macro

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        # With one label for each item, micro-F1 is accuracy. Zhang et al.'s tables have both.
        return dict.fromkeys(["accuracy", "micro_f1"], scores["accuracy"]) | scores

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        """List the commonest confusions.

        If the items have unequal values of `weight`, counts would mislead, so weighted shares are shown too.
        """
        names, weights = self.classes.names, items.get("weight", 1.0)
        items = items.assign(predicted=list(predicted), weight=weights)
        pairs = items[items["value"] != items["predicted"]].groupby(["value", "predicted"], sort=False)
        totals = pairs.agg(times=("text", "size"), weight=("weight", "sum"), example=("text", "last"))
        uneven, whole = items["weight"].nunique() > 1, items["weight"].sum()
        confusions: list[list[Cell]] = [
            [names[right], names[guess], int(times), *[float(weight / whole)] * uneven, example]
            for right, guess, times, weight, example in totals.nlargest(SHOWN_CONFUSIONS, "weight")
            .reset_index()
            .to_numpy()
        ]
        columns = ["class", "taken for", "times", *["share of all items"] * uneven, "example"]
        return [Listing("Commonest confusions", columns, confusions, {"example"}, "Among the test items.")]

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        return [
            [] if said == label else [Mistake(MistakeKind.WRONG_CLASS, label, said)]
            for said, label in zip(predicted, items["value"].tolist(), strict=True)
        ]


class PositiveF1(Accuracy):
    """The F1 of the `positive` class against all the other classes."""

    name = "f1"

    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        said, gold = self._positives(predicted), self._positives(items["value"].tolist())
        return Counts.f1(said & gold, said, gold)

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        said, gold = self._positives(predicted), self._positives(items["value"].tolist())
        shares = {"precision": said, "recall": gold}  # each is left out if its denominator is 0
        return {self.name: self.counts(predicted, items)} | {
            name: Counts.of(said & gold, totals) for name, totals in shares.items() if totals.any()
        }

    def support(self, items: Examples) -> int:
        return int(self._positives(items["value"].tolist()).sum())

    def labels_needed(self, labels: int, support: int) -> str:
        return f"{labels} labels, {support} of them positive,"

    def constant_answer(self, items: Examples, weights: Scores) -> str:
        """Return the positive class, since any other constant answer has an F1 of 0."""
        return self.classes.positive(self.settings.positive or "")

    def lists_only_hits(self, suggested: "pd.Series[str]") -> bool:
        """Return whether the source suggests only the positive class.

        Such a source would have perfect recall if it were scored only on the items that it lists.
        """
        return bool(self._positives(suggested.tolist()).all())

    def matches(self, predicted: Sequence[str], items: Examples) -> Scores:
        return super().counts(predicted, items).each()

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        return scores if len(scores) > 1 else {}

    def changed(self, before: Sequence[str], after: Sequence[str], weights: Scores) -> float:
        """Return the share that changed among the items that either model predicts to be positive.

        The other items are left out because there are many of them, and hardly any ever change.
        """
        was, now = self._positives(before), self._positives(after)
        return float(weights[was != now].sum() / weights[was | now].sum()) if (was | now).any() else 1.0

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        """Count an item that a source which `lists_only_hits` leaves out as wrong only if it is positive."""
        labels = items["value"].tolist()
        rows = zip(
            predicted, labels, self._positives(labels), super().mistakes(predicted, items), strict=True
        )
        return [
            usual if said != NO_CLASS else [Mistake(MistakeKind.MISSED, label)] if is_positive else []
            for said, label, is_positive, usual in rows
        ]

    def _positives(self, values: Sequence[str]) -> NDArray[np.bool_]:
        return np.asarray(np.array(values, object) == self.classes.positive(self.settings.positive or ""))
