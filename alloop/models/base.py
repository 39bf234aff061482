"""The interfaces between the loop and any model: `Learner`, `Model` and `Samples`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.errors import AlloopError
from alloop.frames import Content, Examples, Items, Predictions, confidence_columns
from alloop.models.confidence import SUREST, ConfidenceMap
from alloop.progress import progress

if TYPE_CHECKING:
    from torch import Tensor

    from alloop.models.encoders.spec import EncoderSpec

# The methods of `Samples` that not every model has.
Need = Literal["logits", "features", "labeled", "words", "positive", "relevance"]
Extras = Mapping[Need, Callable[[], Any]]


@dataclass(frozen=True)
class Labeled:
    """The labelled items that a classifier was trained on, in random order."""

    features: Tensor
    """(items, dimensions): the items' features, in the same space as `Samples.features`."""

    classes: Tensor
    """(items,): each item's class, as a column of `Samples.probs`."""


@dataclass(frozen=True)
class Samples:
    """T passes of the Bayesian head over some items, each with its own draw of the weights.

    Pass t uses the same weights for every item.
    """

    probs: Tensor
    """(items, T, outcomes): each pass's distribution over the answers, such as the classes."""

    parts: Tensor
    """(items, T, parts): each pass's probability for each part of the predicted answer.

    A class has one part. A span has two, which are its start and its end. An answer of several labels or
    entities has a part for each of its most uncertain decisions.
    """

    extras: Extras = field(default_factory=dict, repr=False, compare=False)
    """The functions behind the optional methods that this model has. Each runs only if it is called."""

    _mean: Tensor | None = field(default=None, repr=False, compare=False)  # set if the model has computed it

    @cached_property
    def mean(self) -> Tensor:
        """(items, outcomes): `probs`, averaged over the passes."""
        return self.probs.mean(1) if self._mean is None else self._mean

    def logits(self) -> Tensor:
        """(items, classes): the logits that `predict` uses, with nothing sampled."""
        return cast("Tensor", self._extra("logits"))

    def features(self) -> Tensor:
        """(items, dimensions): the items' features in this model, which are comparable between calls."""
        return cast("Tensor", self._extra("features"))

    def labeled(self) -> Labeled:
        """Return the model's training items, or a random sample of them.

        One model always returns the same object, so a strategy can cache what it computes from them.
        """
        return cast("Labeled", self._extra("labeled"))

    def words(self) -> Tensor:
        """(items,): how many words an annotator has to read."""
        return cast("Tensor", self._extra("words"))

    def positive(self) -> Tensor:
        """(items,): the probability of the project's `positive` class, with nothing sampled."""
        return cast("Tensor", self._extra("positive"))

    def relevance(self) -> Tensor:
        """(items,): the same probability, from a fit that ranks every kind of positive early, for screening.

        A model that has no such fit gives `positive()`.
        """
        return cast("Tensor", self._extra("relevance")) if "relevance" in self.extras else self.positive()

    def _extra(self, need: Need) -> Any:
        if need in self.extras:
            return self.extras[need]()
        if need == "positive":
            raise AlloopError("This strategy needs a `positive` class. Set one in alloop.toml, and retrain.")
        raise AlloopError(
            f"This strategy calls `Samples.{need}()`, which this task's model lacks. "
            "Choose one that needs only samples, such as `least-confidence` or `dropout-variance`."
        )


def joined(chunks: Sequence[Samples]) -> Samples:
    """Concatenate the samples that one sampler gave for several chunks of items, on the CPU."""
    import torch

    def whole(part: Callable[[Samples], Tensor]) -> Tensor:
        return torch.cat([part(chunk).cpu() for chunk in chunks])

    extras = {
        # The labelled items belong to the model, so they are the same for every chunk.
        need: own if need == "labeled" else partial(whole, getattr(Samples, need))
        for need, own in chunks[0].extras.items()
    }
    return Samples(whole(lambda chunk: chunk.probs), whole(lambda chunk: chunk.parts), extras)


@dataclass(frozen=True)
class Resources:
    """What a learner may use besides its labels."""

    project: Path
    cache: Path
    pool_sample: Callable[[int], Content]  # gives the first n training items of the random order


@dataclass(frozen=True)
class Guesses:
    """A classifier's logits for its labelled items and for some unlabeled ones, on the CPU."""

    classes: list[str]
    labeled: Examples

    left_out: Tensor
    """(labelled items, classes): each item's logits from a fit without it."""

    unlabeled: Content

    logits: Tensor
    """(unlabeled items, classes)"""


@dataclass(frozen=True)
class Evidence:
    """Outside knowledge about some items, such as suggestions, which can improve a classifier's guesses."""

    sample: Callable[[int], Content]
    """Works like `Resources.pool_sample`, but gives only items about which there is evidence."""

    revise: Callable[[Guesses], Tensor]
    """Returns better logits for the unlabeled items among the guesses."""


class Likeliest(NamedTuple):
    """Each item's likeliest answers and their probabilities, as (items, answers), with the best first."""

    values: NDArray[np.object_]
    probs: NDArray[np.float64]


class PieceChances(NamedTuple):
    """A model's view of the classes or entities that one item's set might hold."""

    listed: dict[str, float]  # each piece's probability
    other: float  # the probability that the set holds a piece that is not listed


# A model's view of one text of a table. By the id of each question, it has the probabilities of some answers.
# An answer is a value with only that cell's spans, and no two have the same words. The prediction is first.
CellChances = Mapping[str, Mapping[str, float]]

_UNWEIGHABLE = "This task's model cannot be weighed with suggestions. Withdraw them."


def sliced(items: Content, size: int, description: str) -> Iterator[Content]:
    """Yield the items in chunks of this size, and show a progress bar."""
    with progress(description, len(items)) as advance:
        for start in range(0, len(items), size):
            yield (chunk := items.iloc[start : start + size])
            advance(len(chunk))


Sampler = Callable[[Content], Samples]


class Model(ABC):
    """A trained model, which predicts answers and samples its uncertainty about them."""

    chunk_size: int = 2048
    """How many items to pass at once, so that their samples fit in memory."""

    can_pick: bool = True
    """False while the model has seen too few labels for its uncertainty to mean anything."""

    encoder_spec: EncoderSpec | None = None
    """The model's encoder. The model loads the encoder's pretrained weights, and never saves them."""

    positive: str | None = None
    """The positive class that the model was trained to find, if there is one."""

    has_one_class: bool = True
    """False if an item can have several classes, whose probabilities then need not add up to 1."""

    passage_classes: Sequence[str] = ()
    """The ids of the classes that rest on one passage of a text, which `deciding_passages` then finds."""

    confidence_map: ConfidenceMap = ConfidenceMap()
    """The calibration that `predict_all` applies to `confidence`. The code that loads the model sets it."""

    @property
    def has_passages(self) -> bool:
        return bool(self.passage_classes)

    @property
    def alone(self) -> Model:
        """The model that predicts from the text alone, without any suggestion for the item."""
        return self

    @abstractmethod
    def predict(self, items: Content) -> Predictions:
        """Predict one chunk of items. The result has their index, and each `value` is in the log's form."""

    def predict_all(self, items: Content) -> Predictions:
        """Predict any number of items, a chunk at a time, and calibrate the `confidence`."""
        if items.empty:
            return pd.DataFrame({"value": pd.array([], "str"), "confidence": [], "uncertainty": []})
        predicted = pd.concat(map(self.predict, sliced(items, self.chunk_size, "Predicting")))
        predicted = predicted.assign(confidence=self._calibrated(items, predicted))
        # A set is no likelier than its least certain piece, whose probability a model can give as `ceiling`.
        if "ceiling" in predicted and self.confidence_map != ConfidenceMap():
            predicted["confidence"] = predicted["confidence"].clip(upper=predicted["ceiling"])
        # A table's cells are calibrated by the one power that makes their product the text's `confidence`.
        if cells := confidence_columns(predicted):
            own_NQ = predicted[cells].to_numpy().clip(SUREST, 1 - SUREST)
            power_N = np.log(predicted["confidence"].to_numpy().clip(SUREST)) / np.nansum(np.log(own_NQ), 1)
            predicted[cells] = own_NQ ** power_N[:, None]
        return predicted.drop(columns="ceiling", errors="ignore")

    def _calibrated(self, items: Content, predicted: Predictions) -> NDArray[np.float64]:
        own = predicted["confidence"].to_numpy()
        if not self.positive or self.confidence_map == ConfidenceMap():
            return self.confidence_map.confidence(own)
        # Training has calibrated the probability of the positive class. So the map is applied only to the
        # choice among the other classes.
        positive = self.class_probabilities(items, self.positive)
        assert positive is not None
        others = (1 - positive).clip(1e-12)
        mapped = others * self.confidence_map.confidence(own / others)
        return np.where(predicted["value"] == self.positive, own, mapped)

    def likeliest(self, items: Content) -> Likeliest:
        """Return each item's likeliest answers. Unless a model knows more, that is its prediction alone."""
        predicted = self.predict_all(items)
        return Likeliest(predicted[["value"]].to_numpy(object), predicted[["confidence"]].to_numpy())

    def probabilities(self, items: Examples) -> NDArray[np.float64] | None:
        """Return the probability of each item's `value`, or None if the model cannot score a given answer."""
        return None

    def class_probabilities(self, items: Content, class_id: str) -> NDArray[np.float64] | None:
        """Return the probability that each item's answer has this class, or None if the model cannot say."""
        return self.probabilities(items.assign(value=class_id))

    def every_probability(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64] | None:
        """Return the probabilities as (items, classes), or None if answers are not about the whole item."""
        return None

    def calibrated_probabilities(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64] | None:
        """Return `every_probability`, tempered so that the likeliest class has the calibrated confidence."""
        found = self.every_probability(items, classes)
        if found is not None and self.has_one_class:
            mapped = np.array([each != self.positive for each in classes])
            found[:, mapped] = self.confidence_map.distribution(found[:, mapped])
        return found

    def piece_probabilities(self, items: Content, wanted: Sequence[Collection[str]]) -> list[PieceChances]:
        """Judge the `wanted` pieces of each item's set, and any others that the model finds plausible.

        Only a model whose answers are sets needs this, and only to be weighed with suggestions.
        """
        raise AlloopError(_UNWEIGHABLE)

    def cell_probabilities(self, items: Content, wanted: Sequence[Collection[str]]) -> list[CellChances]:
        """Judge the cells of each text's `wanted` values, besides the model's own answers and "No answer".

        Only a table's model needs this, and only to be weighed with suggestions.
        """
        raise AlloopError(_UNWEIGHABLE)

    def deciding_passages(self, items: Content, values: Sequence[str]) -> list[list[tuple[int, int]]]:
        """Return where in each item's `text` the passages are that speak most for its value, in order.

        An item has none if the classes of its value rest on the whole text.
        """
        return [[] for _ in values]

    def merge_classes(self, merged: Mapping[str, str]) -> None:  # noqa: B027
        """Answer with the merged classes from now on. `merged` maps each old class to its replacement."""

    @abstractmethod
    def sampler(self, samples: int, seed: int) -> Sampler:
        """Draw the head's weights `samples` times, and return a function that applies them to any items."""

    def mean_logits(self) -> Callable[[Content], Tensor] | None:
        """Return a function for the logits that the samples vary around, if those are much cheaper."""
        return None

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def export(self, folder: Path) -> None:
        """Save the model without the parts that only picking needs. Once loaded, it can only predict."""
        self.save(folder)


class Learner(ABC):
    """Trains models, and holds the encoders and features that those models share."""

    content_columns: tuple[str, ...] = ("text",)
    """The columns of an item that the models read. With several, the others ask about the last one."""

    @property
    def fits_in_seconds(self) -> bool:
        """Whether training is so quick that a command can afford many fits."""
        return False

    @property
    @abstractmethod
    def recipe(self) -> str:
        """A key for everything that a fit depends on, besides its labels and its seed."""

    @abstractmethod
    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> Model:
        """Train a model from fresh weights. With no items, return the starting model if there is one.

        The `evidence` is ignored unless `takes_evidence` is true for this number of items.
        """

    def takes_evidence(self, labels: int) -> bool:
        """Return whether, with so many labels, training uses guesses that `Evidence` can revise."""
        return False

    @abstractmethod
    def load(self, folder: Path) -> Model:
        """Load a saved model, whichever settings it was trained with."""

    @abstractmethod
    def embed(self, items: Content) -> Tensor:
        """Return (items, dimensions) on the CPU, with similar items close together.

        The vectors are comparable within one call only.
        """

    def starting_model(self) -> Model | None:
        """Return the model to use before the first training, if there is one."""
        return None

    def tell_about_labels(self, training: Items) -> None:  # noqa: B027
        """Tell the user what a model cannot learn from these `training` labels."""
