"""Scores answers to questions by exact match and F1, and decides which ones count as right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from alloop.frames import Examples
from alloop.tasks.listing import Listing
from alloop.tasks.metric import Counts, Metric, Mistake
from alloop.tasks.qa.breakdown import span_breakdown, span_mistake
from alloop.tasks.qa.matching import exact_and_f1
from alloop.tasks.qa.spans import UNANSWERABLE, answers


class SquadF1(Metric):
    name = "f1"

    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        return self.all_counts(predicted, items)["f1"]

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        rows = zip(predicted, items["value"].tolist(), items["context"].tolist(), strict=True)
        scores = [
            exact_and_f1(next(iter(answers(said, context)), ""), answers(gold, context))
            for said, gold, context in rows
        ]
        exact, f1 = np.array(scores, np.float64).reshape(-1, 2).T
        counts = {"exact_match": Counts.of(exact), "f1": Counts.of(f1)}
        # Where most questions have no answer, a model that never gives one has a high F1.
        if (answerable := (items["value"] != UNANSWERABLE).to_numpy()).any():
            counts["answerable_f1"] = Counts.of(f1 * answerable, answerable)
        return counts

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        return {name: scores[name] for name in ("exact_match", "f1")}

    def right(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        counts, least = self.all_counts(predicted, items), self.settings.route.min_f1
        return counts["f1"].each() >= least - 1e-9 if least else counts["exact_match"].each() >= 1

    @property
    def meaning_of_right(self) -> str:
        return f"An answer is right if it {match_in_words(self.settings.route.min_f1)}."

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        counts = self.all_counts(predicted, items)
        scores = {name: each.each() for name, each in counts.items()}
        return span_breakdown(predicted, items, scores)

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        rows = zip(predicted, items["value"], items["context"], self.right(predicted, items), strict=True)
        return [[] if is_right else [span_mistake(said, label, text)] for said, label, text, is_right in rows]


def match_in_words(min_f1: float | None) -> str:
    """Say what a right answer does, as the end of a sentence."""
    match = f"has an F1 of at least {min_f1:g} against" if min_f1 else "is an exact match for"
    return f'{match} a person\'s, "No answer" included (`min_f1` in alloop.toml)'
