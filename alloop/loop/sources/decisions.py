"""Breaks any task's answers into decisions, on which the model and each source have a say.

A class or a span is one decision among a few candidates. A set has a decision of yes or no for each class or
entity that anyone proposes. In shapes, N counts items, D decisions and K candidates.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Content, Predictions
from alloop.loop.sources.lookup import Answers
from alloop.models.base import Likeliest, Model, PieceChances
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.tasks.set_values import class_of, joined, parts_of, unknown_of

# A candidate's kind is its class's id, or else one of these. `OTHER` stands for all that nobody has proposed.
NOTHING, SPAN, OTHER = "", "span", "other"
LEAST_LIKELY = 1e-5  # The model's probabilities are clipped to this, so that a source can overrule it.
# The model's probability for an answer that it does not list, as a share of that of all such answers.
UNLISTED_SHARE = 0.2


@dataclass(frozen=True)
class Vote:
    """What one source, or people's labels, say about the decisions."""

    agrees_DK: NDArray[np.bool_]  # A row is all false where the source is silent.
    # The partial credit of a candidate that it does not agree with, such as a longer span.
    overlaps_DK: Scores

    @property
    def cast_D(self) -> NDArray[np.bool_]:
        return np.asarray(self.agrees_DK.any(1))


class Decisions(ABC):
    """The decisions that make up some items' answers."""

    rows_D: NDArray[np.intp]  # the position of each decision's item
    kinds_DK: NDArray[np.object_]
    probs_DK: Scores  # the model's probabilities. A place that holds no candidate has 0
    rivals: float  # about how many wrong candidates a blind guess would choose among

    def __init__(self, task: Task, items: Content, answers: Answers) -> None:
        self.task, self.items = task, items
        self.votes = {source: self.vote(values) for source, values in answers.items()}

    @staticmethod
    def of(task: Task, model: Model | None, items: Content, answers: Answers) -> "Decisions":
        """Gather the candidates of the `model`, if there is one, and of the sources."""
        if task.labels.is_set:
            return Pieces(task, model, items, answers)
        if model:
            choices = Choices(task, model.likeliest(items), items, answers)
            choices.positive = model.positive  # The setting may have changed since the threshold was fitted.
            return choices
        # Without a model, all classes are equally likely, if an answer is one of them.
        listed = [*task.classes.names] if task.labels.can_fit_no_class else []
        classes = np.tile(np.array(listed, object), (len(items), 1))
        return Choices(task, Likeliest(classes, np.ones(classes.shape) / classes.shape[1]), items, answers)

    @abstractmethod
    def vote(self, values: "pd.Series[str]") -> Vote:
        """Return what these values, one for each item or null, say about the decisions."""

    @abstractmethod
    def predictions(self, probs_DK: Scores, threshold: float) -> Predictions:
        """Put each item's answer together. A positive class, or a set's piece, needs the `threshold`."""

    @abstractmethod
    def to_find(self, probs_DK: Scores) -> Scores:
        """Return the probabilities that the threshold applies to. It is empty if the task has none."""

    @abstractmethod
    def by_class(self, probs_DK: Scores, classes: Sequence[str]) -> Scores:
        """Return the probability that each item has each class. For entities, it is the likeliest one's."""

    def _gathered(self, probs_DK: Scores, classes: Sequence[str], combine: np.ufunc) -> Scores:
        """Combine the probabilities of each item's candidates of each class. Without any, the result is 0."""
        columns_DK = pd.Index(classes).get_indexer(pd.Index(self.kinds_DK.ravel())).reshape(probs_DK.shape)
        found_NC = np.zeros((len(self.items), len(classes) + 1))  # The last column takes all other kinds.
        combine.at(found_NC, (self.rows_D[:, None], columns_DK), probs_DK)
        return found_NC[:, :-1]

    def probabilities(self, probs_DK: Scores, values: "pd.Series[str]") -> Scores:
        """Return the probability of each item's value."""
        vote = self.vote(values)
        return self._product(np.where(vote.cast_D, (probs_DK * vote.agrees_DK).sum(1), 1))

    def _product(self, probs_D: Scores) -> Scores:
        return np.exp(np.bincount(self.rows_D, np.log(probs_D.clip(1e-300)), len(self.items)))


class Choices(Decisions):
    """One decision for each item, among the model's likeliest answers, the sources' answers and `OTHER`."""

    def __init__(self, task: Task, own: Likeliest, items: Content, answers: Answers) -> None:
        self.task, self.items, self.rows_D = task, items, np.arange(len(items))
        self.positive = task.positive
        rest_N = (1 - own.probs.sum(1)).clip(LEAST_LIKELY)
        self.values_DK, self.probs_DK = own.values, own.probs.clip(LEAST_LIKELY)
        for values in answers.values():
            self._propose(values, UNLISTED_SHARE * rest_N)
        # A place that holds no candidate repeats one of the item's candidates, so that every value is valid.
        if (is_empty_DK := pd.isna(self.values_DK)).any():
            some_D1 = np.take_along_axis(self.values_DK, is_empty_DK.argmin(1, keepdims=True), 1)
            self.values_DK = np.where(is_empty_DK, some_D1, self.values_DK)
        kinds_DK = self.values_DK
        if not task.has_classes:
            kinds_DK = np.where(
                np.vectorize(lambda v: bool(task.labels.spans_of(v)), [bool])(kinds_DK), SPAN, NOTHING
            )
        self.kinds_DK = np.column_stack([kinds_DK.astype(object), np.full(len(items), OTHER, object)])
        self.probs_DK = np.column_stack([self.probs_DK, rest_N])
        self.rivals = max(1, len(task.classes.names) - 1) if task.has_classes else 1 / UNLISTED_SHARE
        super().__init__(task, items, answers)

    def _propose(self, values: "pd.Series[str]", unlisted_N: Scores) -> None:
        """Make a source's values candidates. One that the model does not list gets `unlisted_N`."""
        agrees_DK = self._matches(values) >= 1
        values_N = values.to_numpy(object) if self.task.has_classes else self._placed(values)
        # Candidates that say the same become one, in the source's words. They are spans that differ only in
        # their place, an article or a full stop, or else classes that were merged after training.
        first_DK = agrees_DK & (agrees_DK.cumsum(1) == 1)
        total_D1 = (self.probs_DK * agrees_DK).sum(1, keepdims=True)
        self.probs_DK = np.where(agrees_DK, total_D1 * first_DK, self.probs_DK)
        self.values_DK = np.where(agrees_DK, values_N[:, None], self.values_DK)
        if (is_new_N := values.notna().to_numpy() & ~agrees_DK.any(1)).any():
            self.values_DK = np.column_stack([self.values_DK, np.where(is_new_N, values_N, np.nan)])
            self.probs_DK = np.column_stack([self.probs_DK, is_new_N * unlisted_N])

    def _placed(self, values: "pd.Series[str]") -> NDArray[np.object_]:
        """Reduce each value to one answer, since quoted words stand for every place that has them.

        The place is the one that the model finds likeliest, or else the first.
        """
        placed = values.to_numpy(object, copy=True)
        for row in np.flatnonzero(values.notna()):
            allowed = self.task.labels.alternatives(placed[row])
            placed[row] = next((each for each in self.values_DK[row] if each in allowed), allowed[0])
        return placed

    def _matches(self, values: "pd.Series[str]") -> Scores:
        """Return how well every candidate but `OTHER` matches its item's value, from 0 to 1."""
        compared_DK = (self.probs_DK[:, : self.values_DK.shape[1]] > 0) & values.notna().to_numpy()[:, None]
        if self.task.has_classes:
            return np.asarray((self.values_DK == values.to_numpy(object)[:, None]) & compared_DK, np.float64)
        matches_DK, rows = np.zeros(compared_DK.shape), np.nonzero(compared_DK)[0]
        if len(rows):
            items = self.items.assign(value=values).iloc[rows]
            matches_DK[compared_DK] = self.task.metric.matches(self.values_DK[compared_DK].tolist(), items)
        return matches_DK

    def vote(self, values: "pd.Series[str]") -> Vote:
        matches_DK = self._matches(values)
        other_D = values.notna().to_numpy() & ~(matches_DK >= 1).any(1)
        matches_DK = np.column_stack([matches_DK, other_D])
        return Vote(matches_DK >= 1, matches_DK * (matches_DK < 1))

    def to_find(self, probs_DK: Scores) -> Scores:
        return self.by_class(probs_DK, [self.positive])[:, 0] if self.positive else np.zeros(0)

    def by_class(self, probs_DK: Scores, classes: Sequence[str]) -> Scores:
        return self._gathered(probs_DK, classes, np.add)

    def ranked(self, probs_DK: Scores, threshold: float) -> Likeliest:
        """Return the candidates in order, with the prediction first."""
        probs_DK, keys_DK = probs_DK[:, :-1], probs_DK[:, :-1]
        if positive := self.positive:
            is_positive_DK = self.values_DK == positive
            second_D1 = np.where(is_positive_DK, 0, probs_DK).max(1, keepdims=True) * (1 - 1e-9)
            positive_DK = np.where(probs_DK >= threshold, 2, np.minimum(probs_DK, second_D1))
            keys_DK = np.where(is_positive_DK, positive_DK, probs_DK)
        order_DK = np.argsort(-keys_DK, 1, kind="stable")
        return Likeliest(
            np.take_along_axis(self.values_DK, order_DK, 1), np.take_along_axis(probs_DK, order_DK, 1)
        )

    def predictions(self, probs_DK: Scores, threshold: float) -> Predictions:
        values_DK, ranked_DK = self.ranked(probs_DK, threshold)
        # As with the model alone, a class's uncertainty is 1 minus its margin over the runner-up.
        rival_D = ranked_DK[:, 1:].max(1, initial=0) * self.task.has_classes
        uncertainty_D = (1 - ranked_DK[:, 0] + rival_D).clip(0, 1)
        columns = {"value": values_DK[:, 0], "confidence": ranked_DK[:, 0], "uncertainty": uncertainty_D}
        return pd.DataFrame(columns, self.items.index).astype({"value": "str"})


class Pieces(Decisions):
    """A decision on each proposed piece of a set, and one for each item on whether it has any `OTHER`.

    The first candidate of a decision is that the piece is absent, and the second that it is present.
    """

    rivals = 1

    def __init__(self, task: Task, model: Model | None, items: Content, answers: Answers) -> None:
        self.items, self._model = items, model
        proposed: list[set[str]] = [set() for _ in range(len(items))]
        for values in answers.values():
            for own, value in zip(proposed, values.fillna("").tolist(), strict=True):
                own.update(parts_of(value))
        if model:
            found = model.piece_probabilities(items, proposed)
        else:
            found = [PieceChances(dict.fromkeys(own, 0.5), 0.5) for own in proposed]
        self._pieces = [[*sorted(own), OTHER] for own, _ in found]
        present = [each for own, other in found for each in (*map(own.__getitem__, sorted(own)), other)]
        present_D = np.array(present).clip(LEAST_LIKELY, 1 - LEAST_LIKELY)
        self.probs_DK = np.column_stack([1 - present_D, present_D])
        self.rows_D = np.repeat(np.arange(len(items)), np.fromiter(map(len, self._pieces), np.intp))
        kinds = [(NOTHING, class_of(each)) for own in self._pieces for each in own]
        self.kinds_DK = np.array(kinds, object).reshape(-1, 2)
        super().__init__(task, items, answers)

    def vote(self, values: "pd.Series[str]") -> Vote:
        said: list[int] = []  # the chosen candidate, or -1
        for pieces, value in zip(self._pieces, values.tolist(), strict=True):
            if pd.isna(value):
                said += [-1] * len(pieces)
                continue
            parts, unknown = {*parts_of(value)}, unknown_of(value)
            said += [-1 if class_of(each) in unknown else each in parts for each in pieces[:-1]]
            said.append(bool(parts.difference(pieces)))
        return Vote(np.equal.outer(said, [0, 1]), np.zeros((len(said), 2)))

    def to_find(self, probs_DK: Scores) -> Scores:
        return np.asarray(probs_DK[self.kinds_DK[:, 1] != OTHER, 1])

    def by_class(self, probs_DK: Scores, classes: Sequence[str]) -> Scores:
        found_NC = self._gathered(probs_DK, classes, np.maximum)
        unlisted_NC = self._model.every_probability(self.items, classes) if self._model else None
        if unlisted_NC is None:
            unlisted_NC = UNLISTED_SHARE * probs_DK[self.kinds_DK[:, 1] == OTHER, 1:]
        # A class that nobody proposes keeps the model's small probability, or else gets a share of `OTHER`.
        return np.where(found_NC > 0, found_NC, unlisted_NC)

    def predictions(self, probs_DK: Scores, threshold: float) -> Predictions:
        pieces = [each for own in self._pieces for each in own]
        chosen: list[list[int]] = [[] for _ in self._pieces]
        for decision in np.argsort(-probs_DK[:, 1], kind="stable").tolist():
            if probs_DK[decision, 1] < threshold:
                break
            kept = chosen[self.rows_D[decision]]
            if pieces[decision] != OTHER and not any(self._clash(pieces, decision, each) for each in kept):
                kept.append(decision)
        is_chosen_D = np.isin(np.arange(len(pieces)), [each for own in chosen for each in own])
        decided_D = np.where(is_chosen_D, probs_DK[:, 1], probs_DK[:, 0])
        confidence_N, ceiling_N = self._product(decided_D), np.ones(len(self.items))
        np.minimum.at(ceiling_N, self.rows_D, decided_D)
        values = pd.array([joined(pieces[each] for each in own) for own in chosen], "str")
        columns = {"value": values, "confidence": confidence_N, "uncertainty": 1 - confidence_N}
        return pd.DataFrame(columns | {"ceiling": ceiling_N}, self.items.index)

    def _clash(self, pieces: list[str], first: int, second: int) -> bool:
        """Return whether two entities overlap, although no source has given them both."""
        spans = product(*(self.task.labels.spans_of(pieces[each]) for each in (first, second)))
        overlap = any(
            start < other_end and other_start < end for (start, end), (other_start, other_end) in spans
        )
        return overlap and not any(vote.agrees_DK[[first, second], 1].all() for vote in self.votes.values())
