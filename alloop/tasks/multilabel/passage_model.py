"""A multi-label model in which some classes rest on one passage, built around the model of whole texts.

In shapes, N counts texts, C classes and T samples.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from alloop.frames import Content, Examples, Predictions
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.neural.word_model import WordDescription
from alloop.models.neural.word_states import WordReader
from alloop.models.passages.cutting import Span
from alloop.models.passages.head import PassageHead
from alloop.models.passages.model import PassageModel
from alloop.models.saved import save_model
from alloop.settings import ModelSettings
from alloop.tasks.multilabel.model import LabelModel, labels_of
from alloop.tasks.set_values import parts_of

SILENT = -100.0  # the logit that the words give a class which rests on a passage


class PassageLabelModel(LabelModel):
    """The passage head's logits are on the scale of the words' logits, so one threshold serves both."""

    def __init__(self, whole: LabelModel, passages: PassageModel, settings: ModelSettings) -> None:
        self.description, self.encoder_spec, self.samples = (
            whole.description,
            whole.encoder_spec,
            whole.samples,
        )
        self.network, self.classes = whole.network, whole.classes
        self._passages, self._columns, self._dropout = passages, passages.head.columns, settings.dropout
        self.passage_classes = [self.classes[column] for column in self._columns.tolist()]
        self._reads_whole = len(self._columns) < len(self.classes)
        # The words are then sure about these classes, so none of their decisions counts as uncertain.
        self.network.head.weight.data[self._columns], self.network.head.bias.data[self._columns] = 0, SILENT

    def logits(self, items: Content) -> Tensor:
        whole_NC = super().logits(items) if self._reads_whole else torch.zeros(len(items), len(self.classes))
        return whole_NC.index_copy(1, self._columns, self._passages.logits(items["text"].tolist()))

    def predict(self, items: Content) -> Predictions:
        predicted = pd.DataFrame(self.answers_from(self.logits(items)), items.index, [*self.answer_columns])
        return predicted.assign(uncertainty=1 - predicted["confidence"])

    def probabilities(self, items: Examples) -> NDArray[np.float64]:
        labels_NC = labels_of(items["value"].tolist(), self.classes)
        losses_NC = binary_cross_entropy_with_logits(self.logits(items), labels_NC, reduction="none")
        return np.asarray(losses_NC.nansum(1).double().neg().exp().numpy())

    def class_probabilities(self, items: Content, class_id: str) -> NDArray[np.float64] | None:
        if class_id not in self.classes:
            return None
        return np.asarray(self.logits(items)[:, self.classes.index(class_id)].double().sigmoid().numpy())

    def deciding_passages(self, items: Content, values: Sequence[str]) -> list[list[Span]]:
        return self._passages.deciding(items["text"].tolist(), self.classes, [*map(parts_of, values)])

    def decider(self, samples: int, seed: int) -> Callable[[Content], Sequence[Tensor]]:
        by_words, threshold = super().decider(samples, seed), self.description.threshold
        by_passage = self._passages.sampler(self._dropout, samples, seed)

        def decide(items: Content) -> Sequence[Tensor]:
            texts = items["text"].tolist()
            signs_NC = (self._passages.logits(texts) - threshold).sign()
            sampled_NTC = (signs_NC[:, None] * (by_passage(texts) - threshold)).sigmoid()
            if not self._reads_whole:
                return sampled_NTC.unbind()
            return [
                torch.hstack([own, other.cpu()])
                for own, other in zip(sampled_NTC, by_words(items), strict=True)
            ]

        return decide

    def export(self, folder: Path) -> None:
        save_model(folder, self.description, self.network.weights() | self._passages.head.tensors())

    save = export


def passage_encoder(words: EncoderSpec, encoders: OpenEncoders) -> FrozenEncoder:
    """Open the encoder of the passages: the transformer that reads the words, frozen and with n-grams."""
    return encoders.open(FrozenEncoder, words.changed(train_layers=0, ngrams=True, max_windows=None))


def load_label_model(folder: Path, encoders: OpenEncoders, settings: ModelSettings) -> LabelModel:
    """Load a saved multi-label model, with its passage head if it has one."""
    description, tensors, reader = encoders.load(WordReader, folder, WordDescription)
    head = PassageHead.taken_from(tensors)
    whole = LabelModel.restored(reader, description, tensors, settings, folder)
    if head is None:
        return whole
    return PassageLabelModel(whole, PassageModel(passage_encoder(reader.spec, encoders), head), settings)
