"""What the loop asks of any model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.errors import AlloopError
from alloop.frames import Content, Examples, Items, Predictions
from alloop.models.confidence import ConfidenceMap
from alloop.progress import progress

if TYPE_CHECKING:
    from torch import Tensor

    from alloop.models.encoders.spec import EncoderSpec

# The methods of `Samples` that not every model has.
Need = Literal["logits", "features", "labeled", "words", "positive"]


@dataclass(frozen=True)
class Labeled:
    """Items that a classifier has labels for, in random order."""

    features: Tensor
    """(items, dimensions), in the space of `Samples.features`."""

    classes: Tensor
    """(items,): each one's column of `Samples.probs`."""


@dataclass(frozen=True)
class PlainPass:
    """How a classifier works out, when asked, what `Samples` offers besides the samples."""

    logits: Callable[[], Tensor]
    features: Callable[[], Tensor]
    labeled: Callable[[], Labeled]


@dataclass(frozen=True)
class Samples:
    """T passes of the Bayesian head over some items. Pass t uses the same weights for every item."""

    probs: Tensor
    """(items, T, outcomes): each pass's distribution over the answers, such as the classes."""

    parts: Tensor
    """(items, T, parts): each pass's probability for each part of the predicted answer.

    A class has one part, and a span two: its start and its end. Several labels or entities have one for
    each of their most doubtful decisions.
    """

    _plain: PlainPass | None = field(default=None, repr=False, compare=False)
    _mean: Tensor | None = field(default=None, repr=False, compare=False)  # if the model has it at hand
    _words: Tensor | None = field(default=None, repr=False, compare=False)
    _positive: Tensor | None = field(default=None, repr=False, compare=False)

    @cached_property
    def mean(self) -> Tensor:
        """(items, outcomes): `probs` averaged over the passes."""
        return self.probs.mean(1) if self._mean is None else self._mean

    def logits(self) -> Tensor:
        """(items, classes): the logits that `predict` uses, with nothing sampled."""
        return self._plain_pass().logits()

    def features(self) -> Tensor:
        """(items, dimensions): the items as this model sees them. Comparable between calls."""
        return self._plain_pass().features()

    def labeled(self) -> Labeled:
        """The model's training items, or a random sample of them. The same object for the same model."""
        return self._plain_pass().labeled()

    def words(self) -> Tensor:
        """(items,): how many words an annotator has to read."""
        if self._words is None:
            raise AlloopError("This strategy counts words, which this task's model does not. Choose another.")
        return self._words

    def positive(self) -> Tensor:
        """(items,): the probability of the project's `positive` class, with nothing sampled."""
        if self._positive is None:
            raise AlloopError("This strategy needs a `positive` class. Set one in alloop.toml, and retrain.")
        return self._positive

    def _plain_pass(self) -> PlainPass:
        if self._plain is None:
            raise AlloopError(
                "This strategy reads a classifier's logits or features, which this task's model lacks. "
                "Choose one that needs only samples, such as `least-confidence` or `dropout-variance`."
            )
        return self._plain


def joined(chunks: Sequence[Samples]) -> Samples:
    """One sampler's chunks as one, on the CPU."""
    import torch

    def whole(part: Callable[[Samples], Tensor]) -> Tensor:
        return torch.cat([part(chunk).cpu() for chunk in chunks])

    plain = PlainPass(lambda: whole(Samples.logits), lambda: whole(Samples.features), chunks[0].labeled)
    words = None if chunks[0]._words is None else whole(Samples.words)
    positive = None if chunks[0]._positive is None else whole(Samples.positive)
    probs, parts = whole(lambda chunk: chunk.probs), whole(lambda chunk: chunk.parts)
    return Samples(probs, parts, plain, None, words, positive)


@dataclass(frozen=True)
class Resources:
    """What a learner may use besides its labels."""

    project: Path
    cache: Path
    pool_sample: Callable[[int], Content]  # the first n training items of the random order


@dataclass(frozen=True)
class Guesses:
    """What a classifier makes of its labelled items, and then of some unlabeled ones. All is on the CPU."""

    keys: list[str]
    classes: list[str]

    logits: Tensor
    """(items, classes). A labelled item's logits come from a fit without it."""

    targets: Tensor
    """(labelled items,): the column of each one's class."""

    unbiased: int
    """How many of the first items were chosen without regard to whether there is evidence about them."""


@dataclass(frozen=True)
class Evidence:
    """Knowledge about some items from outside the model, which can improve a classifier's guesses."""

    sample: Callable[[int], Content]
    """As `Resources.pool_sample`, of the items that it knows something about."""

    revise: Callable[[Guesses], Tensor]
    """Gives better logits for the unlabeled items among the guesses."""


class Likeliest(NamedTuple):
    """Both are (items, answers), from the prediction down."""

    values: NDArray[np.object_]
    probs: NDArray[np.float64]


def sliced(items: Content, size: int, description: str) -> Iterator[Content]:
    """Chunks of the items, behind a progress bar."""
    with progress(description, len(items)) as advance:
        for start in range(0, len(items), size):
            yield (chunk := items.iloc[start : start + size])
            advance(len(chunk))


Sampler = Callable[[Content], Samples]


class Model(ABC):
    chunk_size: int = 2048
    """How many items to pass at once, so that their samples fit in memory."""

    can_pick: bool = True
    """False while the model has seen too little for its doubts to mean anything."""

    encoder_spec: EncoderSpec | None = None
    """Its encoder, whose pretrained part it loads but does not save."""

    positive: str | None = None
    """The class that it was trained to find, if any."""

    confidence_map: ConfidenceMap = ConfidenceMap()
    """What `predict_all` calibrates `confidence` with. Whoever loads a project's model sets it."""

    @abstractmethod
    def predict(self, items: Content) -> Predictions:
        """Indexed like `items`. A `value` is a label as the log stores it."""

    def predict_all(self, items: Content) -> Predictions:
        """`predict` for any number of items, a chunk at a time, with the `confidence` calibrated."""
        if items.empty:
            return pd.DataFrame({"value": pd.array([], "str"), "confidence": [], "uncertainty": []})
        predicted = pd.concat(map(self.predict, sliced(items, self.chunk_size, "Predicting")))
        return predicted.assign(confidence=self._calibrated(items, predicted))

    def _calibrated(self, items: Content, predicted: Predictions) -> NDArray[np.float64]:
        own = predicted["confidence"].to_numpy()
        if not self.positive or self.confidence_map == ConfidenceMap():
            return self.confidence_map.confidence(own)
        # Training calibrates a positive class's probability. The map is for the choice among the others.
        positive = self.class_probabilities(items, self.positive)
        assert positive is not None
        others = (1 - positive).clip(1e-12)
        mapped = others * self.confidence_map.confidence(own / others)
        return np.where(predicted["value"] == self.positive, own, mapped)

    def likeliest(self, items: Content) -> Likeliest:
        predicted = self.predict_all(items)
        return Likeliest(predicted[["value"]].to_numpy(object), predicted[["confidence"]].to_numpy())

    def probabilities(self, items: Examples) -> NDArray[np.float64] | None:
        """Of each item's own `value`, if the model can judge any answer."""
        return None

    def class_probabilities(self, items: Content, class_id: str) -> NDArray[np.float64] | None:
        """That each item's answer has this class."""
        return self.probabilities(items.assign(value=class_id))

    def every_probability(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64] | None:
        """(items, classes), where an answer is about the whole item."""
        return None

    def merge_classes(self, merged: Mapping[str, str]) -> None:  # noqa: B027
        """From now on, answer with the classes that took in those that it was trained on."""

    @abstractmethod
    def sampler(self, samples: int, seed: int) -> Sampler:
        """Draw the head's weights `samples` times, once, for any number of items to be run through."""

    def mean_logits(self) -> Callable[[Content], Tensor] | None:
        """What gives the logits that its samples scatter around, if those cost much less than samples."""
        return None

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def export(self, folder: Path) -> None:
        """As `save`, but without what only picking needs. The loaded model predicts, and does no more."""
        self.save(folder)


class Loader(ABC):
    """Loads saved models, and holds the encoders that they read through. It imports no code that trains."""

    @abstractmethod
    def load(self, folder: Path) -> Model: ...


class Learner(Loader):
    """Makes models, and holds the features that outlive them."""

    content_columns: tuple[str, ...] = ("text",)
    """What it reads of an item. Where there are several, the last is what the others ask about."""

    @property
    def fits_in_seconds(self) -> bool:
        return False

    @property
    @abstractmethod
    def recipe(self) -> str:
        """Identifies all that a fit depends on, besides its labels and seed."""

    @abstractmethod
    def fit(self, items: Content, values: Sequence[str], seed: int) -> Model:
        """Train from fresh weights. Where there is a starting model, no items give that."""

    def takes_evidence(self, labels: int) -> bool:
        """Whether, with so many labels, it trains on guesses of its own that `Evidence` can revise."""
        return False

    def fit_with_evidence(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence
    ) -> Model:
        """As `fit`, for a learner that `takes_evidence`."""
        raise NotImplementedError

    @abstractmethod
    def embed(self, items: Content) -> Tensor:
        """(items, dimensions) on the CPU, with like items close. Comparable within one call only."""

    def starting_model(self) -> Model | None:
        """The model to use before the first training, if there is one."""
        return None

    def tell_about_labels(self, training: Items) -> None:
        """Tell the user what a model cannot learn from these `training` labels."""
