"""What every trained classifier does with its logits."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.errors import AlloopError
from alloop.models.base import Labelled, Model, PlainPass, Samples
from alloop.tasks.classification.labelled import FindLabelled

CHUNK_PROBABILITIES = 2**24


class Classifier(Model):
    def __init__(
        self, values: list[str], labelled_classes: int, samples: int, labelled: FindLabelled
    ) -> None:
        self.values, self.can_pick = values, labelled_classes > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (samples * len(values)), 1, 2048))
        self._find_labelled = labelled

    @cached_property
    def _labelled(self) -> Labelled | None:
        """In the stored precision, so that a score is the same before and after saving."""
        found = self._find_labelled()
        return replace(found, features=found.features.half().float()) if found else None

    def _required_labelled(self) -> Labelled:
        if self._labelled is None:
            raise AlloopError(
                "This model was saved without its labelled items' features. Run `alloop retrain`."
            )
        return self._labelled

    @abstractmethod
    def logits(self, texts: list[str]) -> Tensor:
        """(texts, classes), with nothing sampled."""

    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        probs = self.logits(items["text"].tolist()).double().softmax(1).cpu()
        best = probs.argmax(1)
        if not self.can_pick:  # labels of one class say nothing about the others
            probs = torch.full((len(items), 2), 0.5, dtype=torch.float64)
        ranked = probs.sort(dim=1, descending=True).values
        columns = {
            "value": np.array(self.values)[best.numpy()],
            "confidence": ranked[:, 0].numpy(),
            "uncertainty": (ranked[:, 1:].sum(1) + ranked[:, 1]).numpy(),  # 1 - margin, without cancellation
        }
        return pd.DataFrame(columns, index=items.index)

    def _samples(
        self, sampled: Tensor, logits: Callable[[], Tensor], features: Callable[[], Tensor]
    ) -> Samples:
        """Uses up the `sampled` logits, (items, T, classes). The others give what nothing is sampled in."""
        by_class = sampled.mT.contiguous()
        probs = torch.softmax(by_class, 1, out=by_class).mT
        plain = PlainPass(
            cache(lambda: logits().cpu()), cache(lambda: features().cpu()), self._required_labelled
        )
        return Samples(probs, by_class[torch.arange(len(probs)), probs.mean(1).argmax(1), :, None], plain)
