"""The base of the classifiers' learners, for a frozen encoder and for one that trains."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.frames import Content, Items
from alloop.models.base import Model, Resources
from alloop.models.encoders.frozen import FrozenEncoder, frozen_spec
from alloop.models.encoders.paired import SECOND, open_frozen, texts_of
from alloop.models.learner import EncoderLearner
from alloop.models.text.topics import topics
from alloop.notes.training import TrainingNote
from alloop.settings import Settings
from alloop.tasks.classification.learner.loading import load_classifier
from alloop.tasks.combinations import WORD_NETWORKS


class ClassLearner(EncoderLearner):
    def __init__(
        self,
        settings: Settings,
        resources: Resources,
        classes: Mapping[str, str],
        positive: str | None = None,
        columns: tuple[str, ...] = ("text",),
    ) -> None:
        super().__init__(settings, resources, classes)
        self.positive, self.content_columns = positive, columns

    @cached_property
    def _frozen_encoder(self) -> FrozenEncoder:
        wanted = frozen_spec(self.settings.model, paired=SECOND in self.content_columns)
        return self.encoders.latest(open_frozen, wanted)

    def load(self, folder: Path) -> Model:
        return load_classifier(folder, self.encoders, self.settings.model)

    def embed(self, items: Content) -> Tensor:
        """Embed the items with the frozen encoder. A transformer does that well before it is fine-tuned."""
        if self.settings.model.encoder in WORD_NETWORKS:
            return super().embed(items)
        texts, encoder = texts_of(items).tolist(), self._frozen_encoder
        views = []
        if encoder.transformer:
            vectors = (
                encoder.encode(texts).vectors if encoder.spec.paired else encoder.transformer.encode(texts)
            )
            assert vectors is not None
            # The vectors are centred because some encoders put all texts in a narrow cone.
            views.append(normalize(vectors - vectors.mean(0)))
        if encoder.spec.ngrams:
            views.append(topics(encoder.count_ngrams(texts)))
        return normalize(torch.hstack(views))

    def tell_about_labels(self, training: Items) -> None:
        seen = set(training["value"])
        if absent := [name for class_id, name in self.classes.items() if class_id not in seen]:
            TrainingNote.CLASSES_BY_NAME_ONLY.tell(names=absent)
