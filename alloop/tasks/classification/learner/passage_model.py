"""A classifier in which some classes rest on one passage, built around the classifier of whole texts.

Each such class has the logit of its best passage. The other classes together have the logit 0, and the
classifier of whole texts divides their probability among them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.models.base import Sampler, Samples
from alloop.models.passages.cutting import Span
from alloop.models.passages.model import PassageModel
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import Classifier
from alloop.tasks.classification.learner.frozen_model import FrozenClassifier


def combined(whole: Tensor, by_passage: Tensor, columns: Tensor) -> Tensor:
    """Return the logits of all classes, which are on the last axis. `by_passage` is for these `columns`."""
    logits = whole.cpu().index_fill(-1, columns, -torch.inf)
    return (logits - logits.logsumexp(-1, keepdim=True)).index_copy(-1, columns, by_passage)


def needs_whole_texts(classes: int, columns: Tensor) -> bool:
    """Return whether there is a choice to make among the classes that rest on no passage."""
    return classes - len(columns) > 1


class PassageClassifier(Classifier):
    def __init__(self, whole: FrozenClassifier, passages: PassageModel, settings: ModelSettings) -> None:
        super().__init__(whole.values, len(whole.values), settings.samples)
        self._whole, self._passages, self._dropout = whole, passages, settings.dropout
        self.encoder_spec, self.positive = whole.encoder_spec, whole.positive
        self.find_labeled, self._columns = whole.find_labeled, passages.head.columns
        self.passage_classes = [self.values[column] for column in self._columns.tolist()]
        self._reads_whole = needs_whole_texts(len(self.values), self._columns)

    def logits(self, texts: list[str]) -> Tensor:
        whole = self._whole.logits(texts) if self._reads_whole else torch.zeros(len(texts), len(self.values))
        return combined(whole, self._passages.logits(texts), self._columns)

    def deciding_passages(self, items: Content, values: Sequence[str]) -> list[list[Span]]:
        return self._passages.deciding(items["text"].tolist(), self.values, [[value] for value in values])

    def _ranked(self, probs: Tensor) -> tuple[Tensor, Tensor]:
        return self._whole._ranked(probs)

    def merge_classes(self, merged: Mapping[str, str]) -> None:
        self._whole.merge_classes(merged)
        self.values, self.positive = self._whole.values, self._whole.positive

    def sampler(self, samples: int, seed: int) -> Sampler:
        by_passage = self._passages.sampler(self._dropout, samples, seed)
        by_whole = self._whole.sampler(samples, seed) if self._reads_whole else None

        def sample(items: Content) -> Samples:
            texts = items["text"].tolist()
            shape = len(texts), samples, len(self.values)
            whole = by_whole(items).probs.clamp(min=1e-30).log() if by_whole else torch.zeros(shape)
            sampled = combined(whole, by_passage(texts), self._columns)
            found = self._samples(sampled, lambda: self.logits(texts), lambda: self._whole.features(texts))
            if not self.positive:
                return found
            own = torch.tensor([value == self.positive for value in self.values])
            positive = found.logits().double().softmax(1)[:, own].sum(1)
            return replace(found, extras={**found.extras, "positive": lambda: positive})

        return sample

    def save(self, folder: Path) -> None:
        self._whole.save(folder, self._passages.head.tensors())

    def export(self, folder: Path) -> None:
        self._whole.export(folder, self._passages.head.tensors())
