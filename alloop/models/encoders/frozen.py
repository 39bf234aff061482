"""The frozen encoder for whole texts, which gives a transformer's vectors, n-gram counts, or both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from alloop.models.batching import runs
from alloop.models.cache.layout import Cache
from alloop.models.encoders.named import SENTENCES
from alloop.models.encoders.opening import Encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.models.memo import Memo
from alloop.models.passages.bags import Bags
from alloop.models.passages.cutting import Span, passage_spans
from alloop.models.text.ngrams import BUCKETS, MAX_CHARACTERS, NgramCounter, Rows, count_ngrams, tf_idf
from alloop.notes.training import TrainingNote
from alloop.settings import ModelSettings

DEFAULT_TRANSFORMER = SENTENCES
PASSAGE_BYTES = 400_000_000  # the memory for the passages of texts that a command reads again and again
CHARACTERS_AT_ONCE = 1_000_000  # the features of passages take about 50 bytes for each character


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
        self._counter, self._passages = NgramCounter(), Memo[str, Bags](PASSAGE_BYTES, {})

    def count_ngrams(self, texts: Sequence[str]) -> Rows:
        return self._counter(self._within_limit(texts))

    def _within_limit(self, texts: Sequence[str]) -> Sequence[str]:
        """Return the part of each text that n-grams and passages cover. Only `max_windows` limits it."""
        return [text[:MAX_CHARACTERS] for text in texts] if self.spec.max_windows else texts

    def _tell_beyond_limit(self, texts: Sequence[str]) -> None:
        if self.spec.max_windows:
            too_long = (hash(text) for text in texts if len(text) > MAX_CHARACTERS)
            TrainingNote.CHARACTERS_CUT.tally(too_long, limit=MAX_CHARACTERS)

    def encode(self, texts: Sequence[str]) -> Encoded:
        if self.spec.ngrams:
            self._tell_beyond_limit(texts)
        return Encoded(
            vectors=self.transformer.encode(texts) if self.transformer else None,
            counts=self.count_ngrams(texts) if self.spec.ngrams else None,
        )

    def passage_spans(self, text: str) -> list[Span]:
        """Return the places of a text's passages."""
        return passage_spans(*self._within_limit([text]))

    def passages(self, texts: Sequence[str]) -> Bags:
        """Return the features of all the texts' passages at once."""
        return Bags.joined([*self.passages_in_parts(texts)])

    def passages_in_parts(self, texts: Sequence[str]) -> Iterator[Bags]:
        """Yield the features of the passages of a few texts at a time, so that memory stays bounded."""
        self._tell_beyond_limit(texts)
        for run in runs(map(len, texts), CHARACTERS_AT_ONCE):
            yield Bags.joined(self._passages.fetch(texts[run], self._read_passages))

    def _read_passages(self, texts: list[str]) -> tuple[list[Bags], int]:
        """Return each text's bag, and their size in bytes."""
        passages = {text: [text[start:end] for start, end in self.passage_spans(text)] for text in texts}
        listed = [each for text in texts for each in passages[text]]
        vectors = torch.empty(len(listed), 0)
        ngrams: Rows = Rows(np.empty((len(listed), 0), np.float32))
        if self.transformer:
            by_text = self.transformer.encode_passages(passages)
            vectors = torch.from_numpy(np.concatenate([by_text[text] for text in texts]))
        if self.spec.ngrams:
            # A passage head has the n-grams' inverse frequencies in its weights.
            ngrams = tf_idf(count_ngrams(listed), np.ones(2 * BUCKETS, np.float32))
        bags = Bags(vectors, ngrams, np.array([len(passages[text]) for text in texts]))
        size = vectors.nbytes + 8 * ngrams.nnz + sum(len(text) + 2000 for text in texts)
        return [bags.texts(row, row + 1) for row in range(len(texts))], size
