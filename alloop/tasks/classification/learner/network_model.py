"""A trained classifier whose encoder trained too: its predictions, its samples and its files."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from alloop.frames import Content
from alloop.hashing import derive_seed
from alloop.models.base import Sampler, Samples
from alloop.models.device import current_device, seeded
from alloop.models.encoders.paired import texts_of
from alloop.models.neural.bayes import pure_passes
from alloop.models.neural.description import NetworkDescription
from alloop.models.neural.model import NetworkModel
from alloop.models.neural.text_features import Document
from alloop.models.saved import save_model
from alloop.settings import ModelSettings
from alloop.tasks.classification.learner.classifier import Classifier, labeled_tensors, stored_labeled
from alloop.tasks.classification.learner.features import TextEncoder, TunedTransformer, Vocabulary
from alloop.tasks.classification.learner.network import ClassNetwork


class ClassifierDescription(NetworkDescription):
    kind: Literal["network"] = "network"
    values: list[str]
    labeled_classes: int
    vocabulary: Vocabulary


class NetworkClassifier(NetworkModel[TextEncoder, ClassifierDescription], Classifier):
    encoder_class, description_class = TunedTransformer, ClassifierDescription

    def __init__(
        self, encoder: TextEncoder, description: ClassifierDescription, settings: ModelSettings
    ) -> None:
        NetworkModel.__init__(self, encoder, description, settings)
        Classifier.__init__(self, description.values, description.labeled_classes, settings.samples)
        self._read = encoder.reader(description.vocabulary)
        features = encoder.features(description.vocabulary)
        self.network: ClassNetwork = ClassNetwork(features, len(self.values), description.sampling)
        self.network.to(current_device()).eval()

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
            if self.description.sampling.pure:
                logits = pure_logits(self._read(texts))
                return self._samples(logits, lambda: self.logits(texts), lambda: self.features(texts))
            features = self.features(texts)
            logits = (features @ weights_TCD.flatten(0, 1).T).view(len(texts), samples, -1) + head.bias
            return self._samples(logits, lambda: self._plain_head(features), lambda: features)

        return sample

    def save(self, folder: Path) -> None:
        save_model(folder, self.description, self.network.weights() | labeled_tensors(self._labeled))

    def _restore(self, stored: dict[str, Tensor], folder: Path) -> None:
        self.find_labeled = stored_labeled(stored, folder)
        super()._restore(stored, folder)
