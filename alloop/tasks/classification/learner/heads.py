"""The interface of every way to train a linear head on frozen features, and the default way.

A head first chooses the rows to train on. The learner turns those into features, and the head fits them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.frames import Content, Examples, Items, among
from alloop.models.device import current_device
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.encoders.paired import SECOND, texts_of
from alloop.models.linear import ridge
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.head import Features, LinearHead
from alloop.models.sharing import SEVERAL
from alloop.models.text.ngrams import Rows, inverse_frequencies
from alloop.settings import ModelSettings
from alloop.tasks.hints import name_hints

POOL_SAMPLE = 5000


@dataclass(frozen=True)
class PoolSample:
    """The first items in the pool's random order, which show what unlabeled texts are like."""

    items: Content
    encoder: FrozenEncoder

    @cached_property
    def idf(self) -> NDArray[np.float32] | None:
        """The n-grams' inverse document frequencies, if the encoder has n-grams."""
        if not self.encoder.spec.ngrams:
            return None
        return inverse_frequencies(self.encoder.count_ngrams(texts_of(self.items).tolist()), SEVERAL)

    def without(self, texts: list[str]) -> Content:
        """Return the sample's items, except those with one of these texts."""
        return self.items[~among(texts_of(self.items), texts)]


@dataclass(frozen=True)
class TrainingRows:
    """What a head trains on, in this order: the classes' names, labelled items, and unlabeled items."""

    classes: list[str]  # the id of the class in each of the head's columns
    hints: Mapping[str, str]  # a class's name as a text, by the class's id
    labeled: Examples
    unlabeled: Content
    landmarks: int  # how many of the first rows are landmarks, which every text is compared with
    labeled_classes: int  # how many different classes the labels have
    # These n-grams get weights, and keep them in an export, even if few of the rows have them.
    pool_ngrams: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))

    @cached_property
    def texts(self) -> list[str]:
        return [*self.hints.values(), *texts_of(self.labeled).tolist(), *texts_of(self.unlabeled).tolist()]

    @cached_property
    def targets(self) -> Tensor:
        """The column of each row's class, for the rows before the unlabeled ones."""
        columns = {value: column for column, value in enumerate(self.classes)}
        targets = [columns[value] for value in [*self.hints, *self.labeled["value"]]]
        return torch.tensor(targets, dtype=torch.int64, device=current_device())


@dataclass(frozen=True)
class Fit:
    """A fitted head. An influence is what training on each unlabeled row added to that row's own logits."""

    picking: LinearHead  # its samples pick the items to label
    predicting: LinearHead  # it is distilled into the head that predicts
    features: Features  # those that `predicting` was fitted on
    sigma: LinearHead | None = None  # each weight's standard deviation, under Bayes-by-Backprop
    threshold: float | None = None  # the probability from which a positive class is predicted
    picking_influence: Tensor | None = None
    predicting_influence: Tensor | None = None
    ranking: LinearHead | None = None  # its one column has the log odds by which screening ranks the items
    ranking_influence: Tensor | None = None

    refit: Callable[[Tensor, Rows], tuple[LinearHead, Tensor]] | None = None
    """Fits the head again with guesses for the unlabeled rows, for self-training. See `Ridge.refit`."""

    left_out: Tensor | None = None
    """Each labelled row's leave-one-out logits, if this kind of head gets those at no extra cost."""


@dataclass(frozen=True)
class Head(ABC):
    """A way to train a linear head on frozen features. A subclass implements `fit`."""

    settings: ModelSettings
    classes: Mapping[str, str]
    positive: str | None
    pool: PoolSample

    self_trains: ClassVar[bool] = False
    """Whether its fits have `refit`."""

    guessed_landmarks: ClassVar[int | None] = None
    """How many of the rows that self-training adds become landmarks. None means all of them."""

    leaves_one_out: ClassVar[bool] = False
    """Whether its fits have `left_out`."""

    @property
    def dropout(self) -> float | None:
        """The dropout rate that the head trains with, if any."""
        return None

    def rows(self, labeled: Examples) -> TrainingRows:
        """Choose what to train on. The `labeled` items come in random order."""
        hints = {} if SECOND in labeled else name_hints(self.classes)  # A name is not a pair of texts.
        values, landmarks = set(labeled["value"]), min(len(hints) + len(labeled), ridge.EXACT_ROWS)
        return TrainingRows(sorted({*hints, *values}), hints, labeled, labeled[:0], landmarks, len(values))

    @abstractmethod
    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        """Fit the `rows`, whose `features` came from the `expansion`."""

    def tell_about_labels(self, training: Items) -> None:  # noqa: B027
        """Tell the user what this head cannot learn from the `training` labels."""


class RidgeHead(Head):
    self_trains = leaves_one_out = True

    def fit(self, rows: TrainingRows, expansion: Expansion, features: Features, seed: int) -> Fit:
        solver = ridge.Ridge(features, rows.targets, len(rows.classes), len(rows.hints))
        head = solver.supervised()
        return Fit(head, head, features, refit=solver.refit, left_out=solver.left_out())
