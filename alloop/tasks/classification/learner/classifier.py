"""The base class of trained classifiers, which turns logits into predictions and samples."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.frames import Content, Examples, Predictions
from alloop.models.base import Extras, Labeled, Likeliest, Model, Samples, sliced
from alloop.models.encoders.paired import texts_of
from alloop.models.saved import damaged

# This keeps a chunk under 32 MiB. Larger blocks are allocated afresh from the system each time.
CHUNK_PROBABILITIES = 8_000_000
# The names of the labelled items' tensors in a saved model.
FEATURES, CLASSES = "labeled.features", "labeled.classes"

FindLabeled = Callable[[], Labeled]


class Classifier(Model):
    find_labeled: FindLabeled
    """Gives the labelled items' features. The code that trains or loads the model sets it."""

    def __init__(self, values: list[str], labeled_classes: int, samples: int) -> None:
        self.values, self.can_pick = values, labeled_classes > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (samples * len(values)), 1, 2048))

    @cached_property
    def _labeled(self) -> Labeled:
        """The labelled items' features, rounded as they are saved, so that saving changes no score."""
        found = self.find_labeled()
        return replace(found, features=found.features.half().float())

    @abstractmethod
    def logits(self, texts: list[str]) -> Tensor:
        """Return the logits as (texts, classes), with nothing sampled."""

    def predict(self, items: Content) -> Predictions:
        probs = self.logits(texts_of(items).tolist()).double().softmax(1).cpu()
        ranked, order = self._ranked(probs)
        if not self.can_pick:  # Labels of a single class say nothing about the other classes.
            ranked, order = probs.new_full((len(items), 2), 0.5), probs.argmax(1, keepdim=True)
        others = ranked[:, 1:]
        columns = {
            "value": np.array(self.values)[order[:, 0].numpy()],
            "confidence": ranked[:, 0].numpy(),
            # This is 1 minus the margin, summed in a way that avoids cancellation.
            "uncertainty": (others.sum(1) + others.amax(1)).clamp(max=1).numpy(),
        }
        return pd.DataFrame(columns, index=items.index)

    def likeliest(self, items: Content) -> Likeliest:
        if not self.can_pick:
            return super().likeliest(items)
        probs, columns = self._ranked(self._probs(items))
        return Likeliest(np.array(self.values, object)[columns.numpy()], probs.numpy())

    def probabilities(self, items: Examples) -> NDArray[np.float64]:
        """Return the probability of each item's own `value`.

        A label that was clicked by accident often gets a far lower one than a considered mistake does.
        """
        own = items[["value"]].to_numpy(object) == np.array(self.values, object)
        return np.asarray(self._probs(items).numpy().sum(1, where=own))

    def every_probability(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64]:
        if not self.can_pick:
            return np.full((len(items), len(classes)), 1 / len(classes))
        return np.asarray(self._probs(items).numpy() @ np.equal.outer(np.array(self.values, object), classes))

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        self.values = [merged.get(value, value) for value in self.values]

    def _ranked(self, probs: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's probabilities and their columns, in order, with the predicted class first."""
        return probs.sort(dim=1, descending=True, stable=True)

    def _probs(self, items: Content) -> Tensor:
        chunks = sliced(items, self.chunk_size, "Predicting")
        return torch.cat(
            [self.logits(texts_of(chunk).tolist()).double().softmax(1).cpu() for chunk in chunks]
        )

    def _samples(
        self, sampled: Tensor, logits: Callable[[], Tensor], features: Callable[[], Tensor]
    ) -> Samples:
        """Turn the `sampled` logits of shape (items, T, classes) into `Samples`, overwriting them.

        `logits` and `features` compute the results without sampling, and are called only if a strategy asks.
        """
        by_class = sampled.mT.contiguous()
        probs = torch.softmax(by_class, 1, out=by_class).mT
        extras: Extras = {
            "logits": cache(lambda: logits().cpu()),
            "features": cache(lambda: features().cpu()),
            "labeled": lambda: self._labeled,
        }
        mean = probs.mean(1)
        return Samples(probs, by_class[torch.arange(len(probs)), mean.argmax(1), :, None], extras, mean)


def labeled_tensors(labeled: Labeled) -> dict[str, Tensor]:
    """Return the labelled items' features and classes as tensors to save."""
    return {FEATURES: labeled.features.half(), CLASSES: labeled.classes}


def stored_labeled(tensors: dict[str, Tensor], folder: Path) -> FindLabeled:
    """Remove the labelled items' tensors from `tensors`, and return a function that gives them.

    An exported model lacks these tensors, but it never picks items, so the function is never called.
    """
    features, classes = tensors.pop(FEATURES, None), tensors.pop(CLASSES, None)

    def labeled() -> Labeled:
        if features is None or classes is None:
            raise damaged(folder)
        return Labeled(features, classes)

    return labeled
