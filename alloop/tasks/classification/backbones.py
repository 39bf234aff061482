"""The two kinds of feature component that train, each with its way of reading text."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import torch

from alloop.models.hub import locate
from alloop.models.layers import SplitEncoder
from alloop.models.text_features import Cnn, Document, PooledLstm, PooledTransformer, TextFeatures
from alloop.models.token_cache import TokenCache
from alloop.models.training import Recipe
from alloop.models.transformer import load_encoder
from alloop.models.tuned_vectors import TunedVectors
from alloop.models.windows import LONGEST_TOKEN, load_splitter
from alloop.models.word_vectors import (
    LEARNED_WIDTH,
    RESERVED,
    UNKNOWN,
    learned_vectors,
    load_vectors,
    repeated_words,
    split_words,
    word_rows,
)
from alloop.tasks.classification.design import (
    CNN,
    CNN_RECIPE,
    LSTM_RECIPE,
    TOP_LAYERS,
    WHOLE_ENCODER,
    Design,
    Vocabulary,
)
from alloop.wording import count

REMEMBERED_TEXTS = 50_000  # a curve's many fits read the same ones
LEARNED_SPREAD = 0.3  # of vectors that start at random; given ones are scaled to 1

Read = Callable[[Sequence[str]], list[Document]]


class Backbone(ABC):
    fingerprint: str
    recipe: Recipe

    def __init__(self, design: Design) -> None:
        self.design = design  # as it can run here
        self._cut: set[int] = set()

    def vocabulary(self, texts: Sequence[str]) -> Vocabulary:
        return Vocabulary()

    @abstractmethod
    def reader(self, vocabulary: Vocabulary) -> Read: ...

    @abstractmethod
    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        """Fresh weights for all that trains."""

    def notes(self) -> list[str]:
        design, cut = self.design, len(self._cut)
        self._cut.clear()
        if not cut:
            return []
        return [
            f"The network cut {count(cut, 'text')} after {count(design.max_windows, 'window')} of up to "
            f"{design.window} tokens. Raise `max_windows` in alloop.toml to read more."
        ]


class WordBackbone(Backbone):
    def __init__(self, design: Design, project: Path) -> None:
        super().__init__(design)
        self._vectors = load_vectors(design.vectors, project) if design.vectors else learned_vectors([])
        self.fingerprint = self._vectors.fingerprint
        self.recipe = CNN_RECIPE if design.encoder == CNN else LSTM_RECIPE
        self._limit = design.window * design.max_windows

    def _opening(self, text: str) -> str:
        return text[: LONGEST_TOKEN * self._limit]

    def _words(self, text: str) -> list[str]:
        """One word more than is read, to show that there are more."""
        return _first_words(self._opening(text), self._limit + 1)

    def vocabulary(self, texts: Sequence[str]) -> Vocabulary:
        if self.design.vectors and not self.design.tune_vectors:
            return Vocabulary()
        new = []
        if self._vectors.words is not None:
            used = [word for text in texts for word in self._words(text)[: self._limit]]
            rows = word_rows(self._vectors.words)(used)
            new = repeated_words(word for word, row in zip(used, rows, strict=True) if row == UNKNOWN)
        # A word that is seen once could only learn its one text by heart.
        times = Counter(chain.from_iterable(rows for [rows] in self.reader(Vocabulary(words=new))(texts)))
        return Vocabulary(words=new, tuned_rows=sorted(row for row in times if times[row] > 1))

    def reader(self, vocabulary: Vocabulary) -> Read:
        given = self._vectors.words
        look_up = None if given is None else word_rows([*given, *vocabulary.words])

        def document(text: str) -> Document:
            rows = look_up(self._words(text)) if look_up else self._vectors.tokenise(self._opening(text)).ids
            if len(rows) > self._limit or len(self._opening(text)) < len(text):
                self._cut.add(hash(text))
            return [rows[: self._limit]]

        return lambda texts: list(map(document, texts))

    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        given = self._vectors.table
        table = torch.zeros(RESERVED, LEARNED_WIDTH) if given is None else given
        table = torch.cat([table, table.new_zeros(len(vocabulary.words), table.shape[1])])
        vectors = TunedVectors(table, vocabulary.tuned_rows, LEARNED_SPREAD if given is None else 0.0)
        return Cnn(vectors) if self.design.encoder == CNN else PooledLstm(vectors, self.design.hidden_size)


@lru_cache(REMEMBERED_TEXTS)
def _first_words(text: str, limit: int) -> list[str]:
    return list(map(sys.intern, split_words(text)[:limit]))


class TransformerBackbone(Backbone):
    def __init__(self, design: Design, project: Path, cache: TokenCache) -> None:
        super().__init__(design)
        pretrained = locate(design.encoder, project)
        self._split, network = load_splitter(pretrained, cache.root), load_encoder(pretrained)
        self._encoder = SplitEncoder(pretrained, network, design.train_layers, design.precision, cache)
        self.design = design.model_copy(update={"precision": self._encoder.precision})
        self.fingerprint = self._encoder.fingerprint
        self.recipe = TOP_LAYERS if self._encoder.depth else WHOLE_ENCODER

    def reader(self, vocabulary: Vocabulary) -> Read:
        def read(texts: Sequence[str]) -> list[Document]:
            design = self.design
            windows, cut = self._split(texts, design.window, design.max_windows)
            self._cut.update(hash(text) for text, longer in zip(texts, cut, strict=True) if longer)
            return windows

        return read

    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        return PooledTransformer(self._encoder)

    def notes(self) -> list[str]:
        return super().notes() + self._encoder.notes()
