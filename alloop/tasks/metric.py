"""A task's scores, from counts that add up over items. N counts items, and J the parts of a macro average."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from alloop.frames import Examples
from alloop.tasks.listing import Listing
from alloop.tasks.part import TaskPart

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Counts:
    """A score is the summed hits over the summed totals, averaged over the parts that have any chance."""

    hits_NJ: Scores
    totals_NJ: Scores

    @classmethod
    def of(cls, hits: ArrayLike, totals: ArrayLike = 1) -> "Counts":
        """Both are (N,) or (N, J). With one chance for each item, the score is a mean."""
        hits, totals = np.broadcast_arrays(np.asarray(hits, np.float64), np.asarray(totals, np.float64))
        return cls(np.c_[hits], np.c_[totals])

    @classmethod
    def f1(cls, hits: ArrayLike, predicted: ArrayLike, gold: ArrayLike) -> "Counts":
        return cls.of(np.multiply(2, hits), np.add(predicted, gold, dtype=np.float64))

    def value(self, weights: Scores | None = None) -> float:
        return float(np.average(self.contributions(weights), weights=weights))

    def each(self) -> Scores:
        """Each item's score on its own. Where there is no chance, there is nothing to get wrong."""
        hits, totals = self.hits_NJ.sum(1), self.totals_NJ.sum(1)
        return np.asarray(np.divide(hits, totals, out=np.ones(len(hits)), where=totals > 0))

    def contributions(self, weights: Scores | None = None, instead: "Counts | None" = None) -> Scores:
        """A number for each item, whose mean is the score, and varies as it does (the delta method).

        So intervals for a mean hold for any metric. With `instead`, what those counts would contribute.
        """
        hits_J, totals_J = (np.average(part, 0, weights) for part in (self.hits_NJ, self.totals_NJ))
        if not (parts := np.count_nonzero(totals_J)):
            return np.ones(len(self.hits_NJ))
        scale_J, own = np.divide(1, totals_J, out=0 * totals_J, where=totals_J > 0), instead or self
        rates_J = hits_J * scale_J
        scores: Scores = own.hits_NJ @ scale_J + (rates_J.sum() - own.totals_NJ @ (rates_J * scale_J))
        return scores / parts


class Metric(TaskPart, ABC):
    name: ClassVar[str]  # of the score that the curve shows

    @abstractmethod
    def counts(self, predicted: Sequence[str], items: Examples) -> Counts:
        """For that score."""

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        """For every score that is reported, by name."""
        return {self.name: self.counts(predicted, items)}

    def scores(self, predicted: Sequence[str], items: Examples, weights: Scores) -> dict[str, float]:
        return {name: counts.value(weights) for name, counts in self.all_counts(predicted, items).items()}

    def support(self, items: Examples) -> int:
        """How many of these labeled items the score rests on. With none, there is no score."""
        return len(items)

    def labels_needed(self, labels: int, support: int) -> str:
        """Words for a sample that has this many `labels`, and at least this `support`."""
        return f"{labels} labels"

    def constant_answer(self, items: Examples, weights: Scores) -> str:
        """The answer that scores best when it is given to every item: the commonest."""
        return str(pd.Series(weights).groupby(items["value"].to_numpy()).sum().idxmax())

    def lists_only_hits(self, suggested: "pd.Series[str]") -> bool:
        """Whether a source with these answers is taken to say no to every item that it leaves out."""
        return False

    def for_deferral(self, scores: dict[str, float]) -> dict[str, float]:
        """The deferral table's columns for what the model keeps."""
        return scores

    def matches(self, predicted: Sequence[str], items: Examples) -> Scores:
        """How right each prediction is on its own, from 0 to 1."""
        return self.counts(predicted, items).each()

    def by_class(self, predicted: Sequence[str], items: Examples) -> dict[str, tuple[float, float]]:
        """Hits and totals, for how far each class can be believed when it is said."""
        said = np.array(predicted if self.classes.names else [""] * len(items))
        matches = self.matches(predicted, items)
        return {
            each: (matches[said == each].sum(), (said == each).sum()) for each in self.classes.names or [""]
        }

    def right(self, predicted: Sequence[str], items: Examples) -> NDArray[np.bool_]:
        """Which predictions need no person, for routing."""
        return self.matches(predicted, items) >= 1

    def changed(self, before: Sequence[str], after: Sequence[str], weights: Scores) -> float:
        """The share of two models' predictions that differ."""
        return float(np.mean(np.array(before, object) != np.array(after, object)))

    @property
    def meaning_of_right(self) -> str:
        """A sentence to go with a guarantee, where it is not plain."""
        return ""

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        """Where the model goes wrong on the test items, for the report."""
        return []
