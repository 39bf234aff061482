"""A trained classifier whose encoder trained too: its predictions, its samples and its files."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.hashing import derive_seed
from alloop.models.base import Sampler, Samples
from alloop.models.device import seeded
from alloop.models.encoders.paired import texts_of
from alloop.models.neural.bayes import pure_passes
from alloop.models.neural.description import NetworkDescription
from alloop.models.neural.text_features import Document
from alloop.models.neural.weights import trainable
from alloop.models.saved import save_model
from alloop.tasks.classification.learner.classifier import Classifier, FindLabeled, labeled_tensors
from alloop.tasks.classification.learner.features import Read, Vocabulary
from alloop.tasks.classification.learner.network import ClassNetwork


class ClassifierDescription(NetworkDescription):
    kind: Literal["network"] = "network"
    values: list[str]
    labeled_classes: int
    vocabulary: Vocabulary


class NetworkClassifier(Classifier):
    def __init__(
        self,
        network: ClassNetwork,
        read: Read,
        description: ClassifierDescription,
        samples: int,
        labeled: FindLabeled,
    ) -> None:
        super().__init__(description.values, description.labeled_classes, samples, labeled)
        self.network, self._read, self._description = network.eval(), read, description
        self.encoder_spec = description.encoder

    @torch.no_grad()
    def features(self, texts: list[str]) -> Tensor:
        features: Tensor = self.network.features(self._read(texts))
        return features

    def logits(self, texts: list[str]) -> Tensor:
        return self._plain_head(self.features(texts))

    @torch.no_grad()
    def _plain_head(self, features: Tensor) -> Tensor:
        logits: Tensor = self.network.head(features)
        return logits

    @torch.no_grad()
    def sampler(self, samples: int, seed: int) -> Sampler:
        head = self.network.head
        weights_TCD = head.draw(samples, seeded(seed))

        def pure_logits(documents: list[Document]) -> Tensor:
            seeds = [derive_seed(seed, "pure", sample) for sample in range(samples)]
            passes = zip(pure_passes(self.network.features, documents, seeds), weights_TCD, strict=True)
            return torch.stack([features @ weights_CD.T for features, weights_CD in passes], 1) + head.bias

        @torch.no_grad()
        def sample(items: Content) -> Samples:
            texts = texts_of(items).tolist()
            if self._description.sampling.pure:
                logits = pure_logits(self._read(texts))
                return self._samples(logits, lambda: self.logits(texts), lambda: self.features(texts))
            features = self.features(texts)
            logits = (features @ weights_TCD.flatten(0, 1).T).view(len(texts), samples, -1) + head.bias
            return self._samples(logits, lambda: self._plain_head(features), lambda: features)

        return sample

    def save(self, folder: Path) -> None:
        save_model(folder, self._description, trainable(self.network) | labeled_tensors(self._labeled))

    def export(self, folder: Path) -> None:
        save_model(folder, self._description, trainable(self.network))
