"""The frozen feature component for whole texts: a transformer's vectors, n-grams, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel

from alloop.models.device import Precision, chosen_precision
from alloop.models.encoders.hub import locate
from alloop.models.encoders.named import SENTENCES
from alloop.models.encoders.pin import PLAIN, Pin, readout_of, revision_of
from alloop.models.encoders.transformer import FrozenTransformer, fingerprint
from alloop.models.text.ngrams import MAX_CHARACTERS, NgramCounter, Rows
from alloop.settings import ModelSettings
from alloop.wording import count

DEFAULT_TRANSFORMER = SENTENCES


class EncoderSpec(BaseModel, frozen=True):
    """Stored with a model, which can only read the features that it was trained on."""

    transformer: str | None
    ngrams: bool
    window: int
    max_windows: int
    precision: Precision
    pin: Pin | None = None
    paired: bool = False

    @classmethod
    def of(cls, settings: ModelSettings) -> "EncoderSpec":
        return cls(
            transformer={"auto": DEFAULT_TRANSFORMER, "ngram": None}.get(settings.encoder, settings.encoder),
            ngrams=settings.ngrams or settings.encoder in ("auto", "ngram"),
            window=settings.window,
            max_windows=settings.max_windows,
            precision=chosen_precision(settings.precision),
        )

    def plain_fingerprint(self, revision: str) -> str:
        """What `FrozenEncoder.fingerprint` is at this revision, with the plain readout."""
        vectors = fingerprint(revision, self.window, self.max_windows, PLAIN.name, self.precision)
        return f"{vectors}+{self.ngrams}"


@dataclass(frozen=True)
class Encoded:
    vectors: torch.Tensor | None
    counts: Rows | None


class FrozenEncoder:
    def __init__(self, spec: EncoderSpec, project: Path, cache: Path) -> None:
        self.spec = spec
        self.transformer = None
        if spec.transformer is not None:
            pretrained = locate(spec.transformer, project, revision_of(spec.pin))
            self.transformer = FrozenTransformer(
                pretrained, spec.window, spec.max_windows, spec.precision, cache, readout_of(spec.pin)
            )
            self.spec = spec.model_copy(update={"precision": self.transformer.precision})
        self.fingerprint = f"{self.transformer.fingerprint if self.transformer else ''}+{spec.ngrams}"
        self._counter = NgramCounter()
        self._too_long: set[int] = set()

    def count_ngrams(self, texts: Sequence[str]) -> Rows:
        return self._counter(texts)

    def encode(self, texts: Sequence[str]) -> Encoded:
        self._too_long.update(hash(text) for text in texts if len(text) > MAX_CHARACTERS)
        return Encoded(
            vectors=self.transformer.encode(texts) if self.transformer else None,
            counts=self.count_ngrams(texts) if self.spec.ngrams else None,
        )

    def notes(self) -> list[str]:
        notes = self.transformer.notes() if self.transformer else []
        if self.spec.ngrams and self._too_long:
            notes.append(
                f"N-grams cover the first {MAX_CHARACTERS:,} characters of "
                f"{count(len(self._too_long), 'longer text')}."
            )
        self._too_long.clear()
        return notes
