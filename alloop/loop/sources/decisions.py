"""Breaks any task's answers into decisions, on which the model and each source have a say.

A class or a span is one decision among a few candidates. A set has a decision of yes or no for each class or
entity that anyone proposes. A table has one decision for each cell. In shapes, N counts items, Q questions,
D decisions and K candidates.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Content, Predictions, confidence_column
from alloop.loop.sources.lookup import Answers
from alloop.models.base import CellChances, Likeliest, Model, PieceChances
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores
from alloop.tasks.set_values import class_of, joined, only_classes, parts_of, unknown_of

# A candidate's kind is its class's id, or else one of these. `OTHER` stands for all that nobody has proposed.
NOTHING, SPAN, OTHER = "", "span", "other"
LEAST_LIKELY = 1e-5  # The model's probabilities are clipped to this, so that a source can overrule it.
# The model's probability for an answer that it does not list, as a share of that of all such answers.
UNLISTED_SHARE = 0.2

Values = NDArray[np.object_]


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
    kinds_DK: Values
    probs_DK: Scores  # the model's probabilities. A place that holds no candidate has 0
    rivals: float  # about how many wrong candidates a blind guess would choose among
    questions: Sequence[str] = ()  # In a table, each item has a decision on each of these, in this order.

    def __init__(self, task: Task, items: Content, answers: Answers) -> None:
        self.task, self.items = task, items
        self.votes = {source: self.vote(values) for source, values in answers.items()}

    @staticmethod
    def of(task: Task, model: Model | None, items: Content, answers: Answers) -> "Decisions":
        """Gather the candidates of the `model`, if there is one, and of the sources."""
        if task.questions:
            return Cells(task, model, items, answers)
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

    def unprompted(self) -> "Decisions":
        """Return the decisions by which the model is judged without any source."""
        return self

    def from_unprompted(self, probs_DK: Scores) -> Scores:
        """Convert probabilities for the `unprompted` decisions to probabilities for these."""
        return probs_DK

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


class Candidates(Decisions):
    """Decisions that each choose among the model's likeliest answers, the sources' answers and `OTHER`."""

    def __init__(self, task: Task, own: Likeliest, items: Content, answers: Answers) -> None:
        """`own` has a row for each decision, and null where a row has fewer candidates than others."""
        self.task, self.items = task, items
        rest_D = (1 - own.probs.sum(1)).clip(LEAST_LIKELY)
        self.values_DK, self.probs_DK = own.values, own.probs.clip(LEAST_LIKELY) * pd.notna(own.values)
        for values in answers.values():
            self._propose(self._said(values), UNLISTED_SHARE * rest_D)
        # A place that holds no candidate repeats one of the other candidates, so that every value is valid.
        if (is_empty_DK := pd.isna(self.values_DK)).any():
            some_D1 = np.take_along_axis(self.values_DK, is_empty_DK.argmin(1, keepdims=True), 1)
            self.values_DK = np.where(is_empty_DK, some_D1, self.values_DK)
        self.kinds_DK = np.column_stack([self._kinds().astype(object), np.full(len(rest_D), OTHER, object)])
        self.probs_DK = np.column_stack([self.probs_DK, rest_D])
        super().__init__(task, items, answers)

    @abstractmethod
    def _said(self, values: "pd.Series[str]") -> Values:
        """Return the answer that the items' values give in each decision, or null."""

    @abstractmethod
    def _compared(self, said_D: Values, compared_DK: NDArray[np.bool_]) -> Scores:
        """Return how well each of the marked candidates matches what was said, from 0 to 1."""

    @abstractmethod
    def _as_candidates(self, said_D: Values, agrees_DK: NDArray[np.bool_]) -> Values:
        """Return the value that stands for a source's answer, and for the candidates that agree with it."""

    @abstractmethod
    def _kinds(self) -> Values:
        """Return the kind of every candidate but `OTHER`."""

    def _propose(self, said_D: Values, unlisted_D: Scores) -> None:
        """Make a source's answers candidates. One that the model does not list gets `unlisted_D`."""
        agrees_DK = self._matches(said_D) >= 1
        values_D = self._as_candidates(said_D, agrees_DK)
        # Candidates that say the same become one. They are spans that differ only in their place, an article
        # or a full stop, or else classes that were merged after training.
        first_DK = agrees_DK & (agrees_DK.cumsum(1) == 1)
        total_D1 = (self.probs_DK * agrees_DK).sum(1, keepdims=True)
        self.probs_DK = np.where(agrees_DK, total_D1 * first_DK, self.probs_DK)
        self.values_DK = np.where(agrees_DK, values_D[:, None], self.values_DK)
        if (is_new_D := pd.notna(said_D) & ~agrees_DK.any(1)).any():
            self.values_DK = np.column_stack([self.values_DK, np.where(is_new_D, values_D, np.nan)])
            self.probs_DK = np.column_stack([self.probs_DK, is_new_D * unlisted_D])

    def _matches(self, said_D: Values) -> Scores:
        """Return how well every candidate but `OTHER` matches what was said, from 0 to 1."""
        is_listed_DK = self.probs_DK[:, : self.values_DK.shape[1]] > 0
        return self._compared(said_D, is_listed_DK & pd.notna(said_D)[:, None])

    def _scored(self, labels_D: Values, compared_DK: NDArray[np.bool_]) -> Scores:
        """Score the marked candidates by the task's metric, as if each decision's item had this label."""
        matches_DK, decisions = np.zeros(compared_DK.shape), np.nonzero(compared_DK)[0]
        if len(decisions):
            items = self.items.iloc[self.rows_D[decisions]].assign(value=labels_D[decisions])
            matches_DK[compared_DK] = self.task.metric.matches(self.values_DK[compared_DK].tolist(), items)
        return matches_DK

    def vote(self, values: "pd.Series[str]") -> Vote:
        matches_DK = self._matches(said_D := self._said(values))
        other_D = pd.notna(said_D) & ~(matches_DK >= 1).any(1)
        matches_DK = np.column_stack([matches_DK, other_D])
        return Vote(matches_DK >= 1, matches_DK * (matches_DK < 1))


class Choices(Candidates):
    """One decision for each item, whose answer is a class or a span."""

    def __init__(self, task: Task, own: Likeliest, items: Content, answers: Answers) -> None:
        self.rows_D, self.positive = np.arange(len(items)), task.positive
        self.rivals = max(1, len(task.classes.names) - 1) if task.has_classes else 1 / UNLISTED_SHARE
        super().__init__(task, own, items, answers)

    def _said(self, values: "pd.Series[str]") -> Values:
        return values.to_numpy(object)

    def _compared(self, said_D: Values, compared_DK: NDArray[np.bool_]) -> Scores:
        if self.task.has_classes:
            return np.asarray((self.values_DK == said_D[:, None]) & compared_DK, np.float64)
        return self._scored(said_D, compared_DK)

    def _as_candidates(self, said_D: Values, agrees_DK: NDArray[np.bool_]) -> Values:
        """Reduce each value to one answer, since quoted words stand for every place that has them.

        The place is the one that the model finds likeliest, or else the first.
        """
        if self.task.has_classes:
            return said_D
        placed = said_D.copy()
        for row in np.flatnonzero(pd.notna(said_D)):
            allowed = self.task.labels.alternatives(placed[row])
            placed[row] = next((each for each in self.values_DK[row] if each in allowed), allowed[0])
        return placed

    def _kinds(self) -> Values:
        if self.task.has_classes:
            return self.values_DK
        has_span = np.vectorize(lambda value: bool(self.task.labels.spans_of(value)), [bool])
        return np.where(has_span(self.values_DK), SPAN, NOTHING)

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


class Cells(Candidates):
    """One decision for each cell of a table. A candidate is a value that has only that cell's spans."""

    rivals = 1 / UNLISTED_SHARE

    def __init__(self, task: Task, model: Model | None, items: Content, answers: Answers) -> None:
        # A question that was added after the model gets no decision, since no weights were fitted for it.
        self.questions, self._has_model = [*task.questions], model is not None
        without_model: CellChances = {each: {NOTHING: UNLISTED_SHARE} for each in self.questions}
        listed = [without_model] * len(items)
        if model and len(items):
            said = pd.DataFrame(answers, items.index).to_numpy(object)
            listed = model.cell_probabilities(items, [row[pd.notna(row)].tolist() for row in said])
            self.questions = [each for each in self.questions if each in listed[0]]
        self.rows_D = np.repeat(np.arange(len(items)), len(self.questions))
        self._questions_D = np.tile(np.array(self.questions, object), len(items))
        cells = [own[question] for own in listed for question in self.questions]
        shape = len(cells), max(map(len, cells), default=1)
        own = Likeliest(np.full(shape, np.nan, object), np.zeros(shape))
        for values_K, probs_K, cell in zip(*own, cells, strict=True):
            values_K[: len(cell)], probs_K[: len(cell)] = [*cell], [*cell.values()]
        super().__init__(task, own, items, answers)

    def _said(self, values: "pd.Series[str]") -> Values:
        said: list[str | None] = []
        for value in values.tolist():
            silent = self.questions if pd.isna(value) else unknown_of(value)
            said += [None if each in silent else only_classes(value, [each]) for each in self.questions]
        return np.array(said, object)

    def _compared(self, said_D: Values, compared_DK: NDArray[np.bool_]) -> Scores:
        # Most cells are plainly equal, or have no answer on one side. Only the rest need their words read.
        same_DK = (self.values_DK == said_D[:, None]) & compared_DK
        both_DK = compared_DK & (self.values_DK != NOTHING) & (said_D != NOTHING)[:, None] & ~same_DK
        labels_D, questions = said_D.copy(), self.task.questions
        for decision in np.flatnonzero(both_DK.any(1)):  # The other cells are left open, and so not scored.
            labels_D[decision] = joined(parts_of(said_D[decision]), questions)
        return np.asarray(same_DK + self._scored(labels_D, both_DK))

    def _as_candidates(self, said_D: Values, agrees_DK: NDArray[np.bool_]) -> Values:
        """Keep the model's spans where it lists the same words, since it has chosen their place."""
        first_D = self.values_DK[np.arange(len(said_D)), agrees_DK.argmax(1)]
        return np.where(agrees_DK.any(1), first_D, said_D)

    def _kinds(self) -> Values:
        return np.where(self.values_DK == NOTHING, NOTHING, self._questions_D[:, None])

    def unprompted(self) -> "Cells":
        """Put the answers that only a source proposes back among `OTHER`.

        The model lists few answers. Merely being listed would show that a source gave an answer, and weights
        that are fitted without the source would learn to trust it all the same.
        """
        alone = copy(self)
        alone.votes, alone.probs_DK = {}, self.probs_DK * self._is_own()
        alone.probs_DK[:, -1] = (self.probs_DK * ~self._is_own()).sum(1)
        return alone

    def from_unprompted(self, probs_DK: Scores) -> Scores:
        rest_DK = self.probs_DK * ~self._is_own()
        return np.where(self._is_own(), probs_DK, probs_DK[:, -1:] * rest_DK / rest_DK.sum(1, keepdims=True))

    def _is_own(self) -> NDArray[np.bool_]:
        """Mark the model's own answer, which is the first candidate, and "No answer"."""
        return np.asarray((np.arange(self.kinds_DK.shape[1]) == 0) | (self.kinds_DK == NOTHING))

    def to_find(self, probs_DK: Scores) -> Scores:
        return np.zeros(0)

    def by_class(self, probs_DK: Scores, classes: Sequence[str]) -> Scores:
        """Return the probability that each text has any answer to each of these questions."""
        answered = self._by_question((probs_DK * (self.kinds_DK != NOTHING)).sum(1))
        return answered.reindex(columns=list(classes), fill_value=0.0).to_numpy(copy=True)

    def predictions(self, probs_DK: Scores, threshold: float) -> Predictions:
        """Give each cell its likeliest candidate. One that no model and no source speaks of is left open."""
        best_D = np.arange(len(probs_DK)), probs_DK[:, :-1].argmax(1)
        is_known_D = np.full(len(probs_DK), self._has_model)
        for vote in self.votes.values():
            is_known_D |= vote.cast_D
        chosen = self._by_question(np.where(is_known_D, self.values_DK[best_D], np.nan)).to_dict("records")
        values = [
            joined(
                (part for cell in cells.values() if pd.notna(cell) for part in parts_of(cell)),
                (each for each in self.task.questions if pd.isna(cells.get(each))),
            )
            for cells in chosen
        ]
        by_cell = self._by_question(np.where(is_known_D, probs_DK[best_D], np.nan))
        return table_predictions(values, by_cell.rename(columns=confidence_column))

    def _by_question(self, cells_D: NDArray[np.generic]) -> pd.DataFrame:
        cells_NQ = cells_D.reshape(len(self.items), len(self.questions))
        return pd.DataFrame(cells_NQ, self.items.index, list(self.questions))


def table_predictions(values: Sequence[str], by_cell: pd.DataFrame) -> Predictions:
    """Join texts' values with their cells' confidences. A text is right if all its cells are."""
    whole = by_cell.prod(axis=1)
    columns = {"value": pd.array(values, "str"), "confidence": whole, "uncertainty": 1 - whole}
    return pd.concat([pd.DataFrame(columns, by_cell.index), by_cell], axis=1)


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
