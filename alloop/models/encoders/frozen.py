"""The frozen encoder for whole texts, which gives a transformer's vectors, n-gram counts, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from alloop.models.cache.layout import Cache
from alloop.models.encoders.named import SENTENCES
from alloop.models.encoders.opening import Encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.models.text.ngrams import MAX_CHARACTERS, NgramCounter, Rows
from alloop.notes.training import TrainingNote
from alloop.settings import ModelSettings

DEFAULT_TRANSFORMER = SENTENCES


def frozen_spec(settings: ModelSettings, *, paired: bool = False) -> EncoderSpec:
    """Describe the encoder that the settings ask for, with all its layers frozen."""
    ngrams = settings.ngrams or settings.encoder in ("auto", "ngram")
    return EncoderSpec.of(settings, DEFAULT_TRANSFORMER).changed(train_layers=0, ngrams=ngrams, paired=paired)


@dataclass(frozen=True)
class Encoded:
    """The frozen features of some texts. A kind of feature that the encoder lacks is None."""

    vectors: torch.Tensor | None
    counts: Rows | None


class FrozenEncoder(Encoder):
    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        self.transformer = FrozenTransformer(spec, project, cache) if spec.pretrained else None
        super().__init__(self.transformer.spec if self.transformer else spec)
        self._counter = NgramCounter()

    def count_ngrams(self, texts: Sequence[str]) -> Rows:
        return self._counter(self._for_ngrams(texts))

    def _for_ngrams(self, texts: Sequence[str]) -> Sequence[str]:
        """Return what the n-grams read of each text, which is all of it unless `max_windows` is set."""
        return [text[:MAX_CHARACTERS] for text in texts] if self.spec.max_windows else texts

    def encode(self, texts: Sequence[str]) -> Encoded:
        if self.spec.ngrams and self.spec.max_windows:
            too_long = (hash(text) for text in texts if len(text) > MAX_CHARACTERS)
            TrainingNote.NGRAMS_CUT.tally(too_long, limit=MAX_CHARACTERS)
        return Encoded(
            vectors=self.transformer.encode(texts) if self.transformer else None,
            counts=self.count_ngrams(texts) if self.spec.ngrams else None,
        )
