"""A trained classifier on frozen features: its predictions, its samples and its files."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.hashing import derive_seed
from alloop.models.base import Sampler, Samples
from alloop.models.by_name import from_papers
from alloop.models.device import seeded
from alloop.models.encoders.frozen import Encoded, FrozenEncoder
from alloop.models.encoders.paired import texts_of
from alloop.models.encoders.spec import EncoderDescription
from alloop.models.linear.head import Features
from alloop.models.saved import save_model
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import Classifier, FindLabeled, labeled_tensors
from alloop.tasks.classification.learner.frozen_weights import Picking, Weights


class Description(EncoderDescription):
    kind: Literal["frozen"] = "frozen"
    values: list[str]
    labeled_classes: int
    # The rate that the head was trained with. A ridge head has none, and is sampled at the setting's rate.
    dropout: float | None = None
    positive: str | None = None  # the class whose column holds its log odds against all others
    threshold: float = 0.5  # the probability from which that class is predicted


class FrozenClassifier(Classifier):
    def __init__(
        self,
        encoder: FrozenEncoder,
        weights: Weights,
        description: Description,
        settings: ModelSettings,
        labeled: FindLabeled,
    ) -> None:
        super().__init__(description.values, description.labeled_classes, settings.samples)
        self._encoder, self._weights, self.find_labeled = encoder, weights, labeled
        self._description, self._settings = description, settings
        self.encoder_spec = description.encoder
        self.positive = description.positive

    @property
    def _picking(self) -> Picking:
        assert self._weights.picking, "An exported model only predicts."
        return self._weights.picking

    def logits(self, texts: list[str]) -> Tensor:
        logits = self._weights.predicting.logits(self._encoder.encode(texts))
        return logits - self._weights.influence(texts).to(logits) if self._weights.influence else logits

    def features(self, texts: list[str]) -> Tensor:
        expansion, encoded = self._picking.expansion.with_first(0), self._encoder.encode(texts)
        return expansion.compact(encoded.vectors, expansion(encoded).sparse)

    def sampler(self, samples: int, seed: int) -> Sampler:
        mean, sigma, transformer = self._picking.head, self._picking.sigma, self._encoder.transformer
        expansion = self._picking.expansion.with_first(len(mean.dense))
        basis = expansion.whitening()
        head: Callable[[Features], Tensor]
        if sigma:
            head = (
                from_papers("bayes=backprop, frozen").draw(mean, sigma, samples, seeded(seed), basis).logits
            )
        else:
            rate = self._description.dropout or self._settings.dropout
            head = mean.with_dropout(rate, samples, seeded(seed), basis).likely_logits
        is_pure = self._settings.pure and transformer
        sampled_vectors = from_papers("pure, frozen")(transformer, self._settings.bayes) if is_pure else None

        def sample(items: Content) -> Samples:
            texts = texts_of(items).tolist()
            encoded = self._encoder.encode(texts)
            if sampled_vectors:
                seeds = [derive_seed(seed, "pure", t) for t in range(samples)]
                passes = enumerate(sampled_vectors(texts, seeds))
                each = [head(expansion(Encoded(v, encoded.counts)))[:, t].clone() for t, v in passes]
                logits = torch.stack(each, 1)
            else:
                logits = head(expansion(encoded))
            return self._samples(logits, lambda: self.logits(texts), lambda: self.features(texts))

        return sample

    def mean_logits(self) -> Callable[[Content], Tensor] | None:
        # These models' samples do not come from this head's logits alone.
        if self.positive or self._settings.pure:
            return None
        mean = self._picking.head
        expansion = self._picking.expansion.with_first(len(mean.dense))
        return lambda items: mean.logits(expansion(self._encoder.encode(texts_of(items).tolist())))

    def save(self, folder: Path, more: dict[str, Tensor] | None = None) -> None:
        """Save the model, with any `more` tensors of a model that is built around it."""
        own = self._weights.tensors() | labeled_tensors(self._labeled)
        save_model(folder, self._description, own | (more or {}))

    def export(self, folder: Path, more: dict[str, Tensor] | None = None) -> None:
        save_model(folder, self._description, Weights(self._weights.predicting).tensors() | (more or {}))
