"""What every trained classifier does with its logits."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.models.base import Labeled, Model, PlainPass, Samples
from alloop.tasks.classification.labeled import FindLabeled

CHUNK_PROBABILITIES = 8_000_000  # under 32 MiB, above which each chunk's memory comes afresh from the system


class Classifier(Model):
    def __init__(self, values: list[str], labeled_classes: int, samples: int, labeled: FindLabeled) -> None:
        self.values, self.can_pick = values, labeled_classes > 1
        self.chunk_size = int(np.clip(CHUNK_PROBABILITIES // (samples * len(values)), 1, 2048))
        self._find_labeled = labeled

    @cached_property
    def _labeled(self) -> Labeled:
        """In the stored precision, so that a score is the same before and after saving."""
        found = self._find_labeled()
        return replace(found, features=found.features.half().float())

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
            cache(lambda: logits().cpu()), cache(lambda: features().cpu()), lambda: self._labeled
        )
        mean = probs.mean(1)
        return Samples(probs, by_class[torch.arange(len(probs)), mean.argmax(1), :, None], plain, mean)
