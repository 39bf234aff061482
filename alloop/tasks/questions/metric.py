"""Scores a table of answers cell by cell, as SQuAD does, and decides which texts count as right.

In shapes, N counts texts and Q questions.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from alloop.files.offsets import Span
from alloop.frames import Examples
from alloop.results import MistakeKind
from alloop.tasks.listing import Listing
from alloop.tasks.metric import CellScores, Counts, Metric, Mistake
from alloop.tasks.qa.breakdown import span_mistake
from alloop.tasks.qa.matching import overlap, words
from alloop.tasks.qa.metric import match_in_words
from alloop.tasks.qa.spans import to_value
from alloop.tasks.questions.asked import wording_of
from alloop.tasks.questions.breakdown import cell_breakdown
from alloop.tasks.questions.cells import cells_of, value_from
from alloop.tasks.set_values import unknown_of


class CellF1(Metric):
    name = "f1"

    def by_cell(self, predicted: Sequence[str], items: Examples) -> CellScores:
        questions = list(wording_of(self.settings, self.classes))
        found = np.zeros((4, len(items), len(questions)))
        rows = zip(predicted, items["value"].tolist(), items["text"].tolist(), strict=True)
        for row, (guess, label, text) in enumerate(rows):
            said = cells_of(guess, questions)
            for question, gold in cells_of(label, questions).items():
                scores = _exact_and_f1(said.get(question, []), gold, text)
                found[:, row, questions.index(question)] = *scores, 1, bool(gold)
        exact, f1, asked, answerable = found
        least = self.settings.route.min_f1
        return CellScores(exact, f1, f1 >= least - 1e-9 if least else exact > 0, asked > 0, answerable > 0)

    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        return self.all_counts(predicted, items)["f1"]

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        exact, f1, _, asked, answerable = self.by_cell(predicted, items)
        counts = {
            "exact_match": Counts.of(exact.sum(1), asked.sum(1)),
            "f1": Counts.of(f1.sum(1), asked.sum(1)),
        }
        # Where most cells have no answer, a model that never gives one has a high F1.
        if answerable.any():
            counts["answerable_f1"] = Counts.of((f1 * answerable).sum(1), answerable.sum(1))
        return counts

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        return {name: scores[name] for name in ("exact_match", "f1")}

    def right(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        """Say which texts have every cell right. An open cell could be wrong, and so does not count."""
        is_whole_N = np.array([not unknown_of(value) for value in predicted], bool)
        return np.asarray(self.by_cell(predicted, items).right_NQ.all(1) & is_whole_N)

    def right_where_asked(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        scores = self.by_cell(predicted, items)
        return np.asarray((scores.right_NQ | ~scores.asked_NQ).all(1))

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        # A model leaves a question open that was added after its training, and that is no mistake.
        mistakes = [
            [each for each in own if each.right not in unknown_of(said)]
            for own, said in zip(self.mistakes(predicted, items), predicted, strict=True)
        ]
        names = {each: self.classes.names[each] for each in wording_of(self.settings, self.classes)}
        return cell_breakdown(mistakes, items, names)

    @property
    def meaning_of_right(self) -> str:
        return (
            f"A text is right if each of its cells {match_in_words(self.settings.route.min_f1)}. So a "
            "promise about texts also holds for every question alone."
        )

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        questions, scores = (
            np.array([*wording_of(self.settings, self.classes)]),
            self.by_cell(predicted, items),
        )
        rows = zip(predicted, items["value"], items["text"], scores.asked_NQ & ~scores.right_NQ, strict=True)
        return [
            [_mistake(said, label, text, question) for question in questions[wrong_Q].tolist()]
            for said, label, text, wrong_Q in rows
        ]


def _mistake(predicted: str, label: str, text: str, question: str) -> Mistake:
    """Name the way in which a wrong cell differs from its label."""
    gold, said = (cells_of(value, [question]).get(question, []) for value in (label, predicted))
    right, given = _answers(gold, text), _answers(said, text)
    if right and given and len(right) != len(given):
        kind = MistakeKind.MISSED if len(given) < len(right) else MistakeKind.ADDED
    else:
        differing = [span for span in said if not _answers([span], text) <= right]
        kind = span_mistake(to_value(differing or said), to_value(gold), text).kind
    return Mistake(
        kind, question, question, (value_from({question: gold}, ()), value_from({question: said}, ()))
    )


def _exact_and_f1(said: list[Span], gold: list[Span], text: str) -> tuple[float, float]:
    """Compare two cells. They match if they have the same answers, and F1 is over all their words."""
    if said == gold:
        return 1.0, 1.0
    given, right = _answers(said, text), _answers(gold, text)
    return float(given == right), overlap([*chain(*given)], [*chain(*right)])


def _answers(spans: list[Span], text: str) -> set[tuple[str, ...]]:
    """Return a cell's different answers, each as its normalised words."""
    return {each for start, end in spans if (each := _words(text[start:end]))}


@lru_cache(4096)
def _words(answer: str) -> tuple[str, ...]:
    return tuple(words(answer))
