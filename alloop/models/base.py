"""What the loop asks of any model. `items` is always a frame with `key` and the task's content columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from alloop.errors import AlloopError
from alloop.progress import progress

if TYPE_CHECKING:
    from torch import Tensor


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

    A class has one part. A span has two, its start and its end.
    """

    _plain: PlainPass | None = field(default=None, repr=False, compare=False)
    _mean: Tensor | None = field(default=None, repr=False, compare=False)  # if the model has it at hand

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
    return Samples(whole(lambda chunk: chunk.probs), whole(lambda chunk: chunk.parts), plain)


def sliced(items: pd.DataFrame, size: int, description: str) -> Iterator[pd.DataFrame]:
    """Chunks of the items, behind a progress bar."""
    with progress(description, len(items)) as advance:
        for start in range(0, len(items), size):
            yield (chunk := items.iloc[start : start + size])
            advance(len(chunk))


Sampler = Callable[[pd.DataFrame], Samples]


class Model(ABC):
    chunk_size: int = 2048
    """How many items to pass at once, so that their samples fit in memory."""

    can_pick: bool = True
    """False while the model has seen too little for its doubts to mean anything."""

    @abstractmethod
    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        """`value` (a label as the log stores it), `confidence` and `uncertainty`, indexed like `items`."""

    def predict_all(self, items: pd.DataFrame) -> pd.DataFrame:
        """`predict` for any number of items, a chunk at a time."""
        if items.empty:
            return pd.DataFrame({"value": pd.array([], "str"), "confidence": [], "uncertainty": []})
        return pd.concat(map(self.predict, sliced(items, self.chunk_size, "Predicting")))

    @abstractmethod
    def sampler(self, samples: int, seed: int) -> Sampler:
        """Draw the head's weights `samples` times, once, for any number of items to be run through."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @property
    def pretrained(self) -> list[str]:
        """The names of the encoders and word vectors that it loads, but does not save."""
        return []


class Learner(ABC):
    """Makes models, and holds the features that outlive them."""

    @property
    @abstractmethod
    def recipe(self) -> str:
        """Identifies all that a fit depends on, besides its labels and seed."""

    @abstractmethod
    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Model:
        """Train from fresh weights. Where there is a starting model, no items give that."""

    @abstractmethod
    def load(self, folder: Path) -> Model: ...

    @abstractmethod
    def embed(self, items: pd.DataFrame) -> Tensor:
        """(items, dimensions) on the CPU, with like items close. Comparable within one call only."""

    def starting_model(self) -> Model | None:
        """The model to use before the first training, if there is one."""
        return None

    def notes(self) -> list[str]:
        """What the user should know about the items read since the last call."""
        return []
