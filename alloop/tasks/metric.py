"""The base class for a task's scores, which are computed from counts that add up over items.

In shapes, N counts items, Q a table's questions, and J the parts of a macro average, such as classes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from alloop.frames import Examples
from alloop.results import MistakeKind
from alloop.tasks.listing import Listing
from alloop.tasks.part import TaskPart

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Counts:
    """Each item's share of a score's numerator (`hits`) and denominator (`totals`).

    The score is the sum of the hits divided by the sum of the totals. With several parts, it is the mean of
    that ratio over the parts whose total is above zero.
    """

    hits_NJ: Scores
    totals_NJ: Scores

    @classmethod
    def of(cls, hits: ArrayLike, totals: ArrayLike = 1) -> "Counts":
        """Build counts from arrays of shape (N,) or (N, J). With totals of 1, the score is a plain mean."""
        hits, totals = np.broadcast_arrays(np.asarray(hits, np.float64), np.asarray(totals, np.float64))
        return cls(np.c_[hits], np.c_[totals])

    @classmethod
    def f1(cls, hits: ArrayLike, predicted: ArrayLike, gold: ArrayLike) -> "Counts":
        """Build the counts for F1 from each item's true positives, predicted positives and gold ones."""
        return cls.of(np.multiply(2, hits), np.add(predicted, gold, dtype=np.float64))

    def value(self, weights: Scores | None = None) -> float:
        """Return the score, with the items weighted by `weights` if those are given."""
        return float(np.average(self.contributions(weights), weights=weights))

    def each(self) -> Scores:
        """Return each item's own score. An item whose total is 0 has nothing to get wrong, and scores 1."""
        hits, totals = self.hits_NJ.sum(1), self.totals_NJ.sum(1)
        return np.asarray(np.divide(hits, totals, out=np.ones(len(hits)), where=totals > 0))

    def contributions(self, weights: Scores | None = None, instead: "Counts | None" = None) -> Scores:
        """Linearise the score by the delta method, and return one number for each item.

        The numbers' mean is the score, and varies between samples as the score does. An interval for a mean
        therefore works for any metric. If `instead` is given, the result is what those counts would
        contribute under the same linearisation.
        """
        hits_J, totals_J = (np.average(part, 0, weights) for part in (self.hits_NJ, self.totals_NJ))
        if not (parts := np.count_nonzero(totals_J)):
            return np.ones(len(self.hits_NJ))
        scale_J, own = np.divide(1, totals_J, out=0 * totals_J, where=totals_J > 0), instead or self
        rates_J = hits_J * scale_J
        scores: Scores = own.hits_NJ @ scale_J + (rates_J.sum() - own.totals_NJ @ (rates_J * scale_J))
        return scores / parts


class CellScores(NamedTuple):
    """How each predicted cell of a table compares with its label. An open cell has 0 or False throughout."""

    exact_NQ: Scores
    f1_NQ: Scores
    right_NQ: NDArray[np.bool_]  # whether the cell counts as right for routing and for a goal
    asked_NQ: NDArray[np.bool_]  # whether the label has this cell
    answerable_NQ: NDArray[np.bool_]  # whether the label's cell has a span


class Mistake(NamedTuple):
    """One way in which an answer differs from an item's label."""

    kind: MistakeKind
    right: str = ""  # the id of the label's class, if the mistake is about one
    said: str = ""  # the id of the answer's class, if the mistake is about one
    # The parts of the label and of the answer that differ, as values. None if the classes say it all.
    values: tuple[str, str] | None = None


class Metric(TaskPart, ABC):
    """Scores predicted values against the labels in the `value` column of some items.

    A subclass sets `name` and implements `counts`. Weights, intervals and the gain follow from those.
    """

    name: ClassVar[str]  # the name of the main score, which the curve shows

    @abstractmethod
    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        """Return each item's counts for the main score."""

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        """Return the counts for every score that is reported, by the score's name."""
        return {self.name: self.counts(predicted, items)}

    def scores(self, predicted: Sequence[str], items: Examples, weights: Scores) -> dict[str, float]:
        """Return every reported score by name, with the items weighted by `weights`."""
        return {name: counts.value(weights) for name, counts in self.all_counts(predicted, items).items()}

    def support(self, items: Examples) -> int:
        """Return how many of these labelled items the score depends on. With 0, there is no score."""
        return len(items)

    def labels_needed(self, labels: int, support: int) -> str:
        """Describe, for a message, a sample with this many `labels` and at least this much `support`."""
        return f"{labels} labels"

    def constant_answer(self, items: Examples, weights: Scores) -> str:
        """Return the value that scores best if it is given to every item: by default, the commonest."""
        return str(pd.Series(weights).groupby(items["value"].to_numpy()).sum().idxmax())

    def lists_only_hits(self, suggested: "pd.Series[str]") -> bool:
        """Return whether a source that suggested these values means "no" for the items that it omits."""
        return False

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        """Choose, from the scores of the items that the model keeps, those for the deferral table."""
        return scores

    def matches(self, predicted: Sequence[str], items: Examples) -> Scores:
        """Return how right each prediction is on its own, from 0 to 1."""
        return self.counts(predicted, items).each()

    def right(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        """Return which predictions count as right. Promises rest on this."""
        return self.matches(predicted, items) >= 1

    def right_where_asked(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        """Work like `right`, but judge only what each label says something about. Estimates use this."""
        return self.right(predicted, items)

    def by_cell(self, predicted: Sequence[str], items: Examples) -> CellScores | None:
        """Score every cell, if the task is a table of questions. They are in the order of the settings."""
        return None

    def changed(self, before: Sequence[str], after: Sequence[str], weights: Scores) -> float:
        """Return the share of the items on which two models' predictions differ."""
        return float(np.mean(np.array(before, object) != np.array(after, object)))

    @property
    def meaning_of_right(self) -> str:
        """A sentence that tells the user what `right` counts as right, or "" if that is obvious."""
        return ""

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        """Return tables for the report that show where the model goes wrong on the test items."""
        return []

    def mistakes(self, predicted: Sequence[str], items: Examples) -> list[list[Mistake]]:
        """Return, for each item, the ways in which its answer is wrong. A right answer has none."""
        return [
            [] if is_right else [Mistake(MistakeKind.WRONG, values=(label, said))]
            for said, label, is_right in zip(
                predicted, items["value"], self.right(predicted, items), strict=True
            )
        ]
