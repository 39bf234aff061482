"""The CNN of Zhang et al. (2019) and a BiLSTM, which classify a text from its word vectors.

B counts texts, L tokens, D a word vector's dimensions, F filters and K a kernel's words.
"""

import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad

from alloop.models.batching import padded
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.text_features import Document, TextFeatures
from alloop.models.sharing import shared
from alloop.models.text.windows import LONGEST_TOKEN
from alloop.papers.networks.recurrent import BiLstm
from alloop.papers.networks.tuned_vectors import TunedVectors
from alloop.papers.networks.word_vectors import (
    LEARNED_WIDTH,
    PADDING,
    RESERVED,
    UNKNOWN,
    WordVectorEncoder,
    shared_words,
    split_words,
    word_rows,
)
from alloop.tasks.classification.learner.features import Read, TextEncoder, Vocabulary

KERNELS = (3, 4, 5)
FILTERS = 100
LSTM_DROPOUT = 0.1
REMEMBERED_TEXTS = 50_000  # the many fits of a curve read the same texts
LEARNED_SPREAD = 0.3  # the deviation of vectors that start at random; pretrained ones are scaled to 1

# These were chosen on validation splits: see docs/results-deferral.md.
CNN_RECIPE = Recipe(
    epochs=20, batch_size=32, feature_rate=2e-3, head_rate=2e-3, warmup_epochs=0, patience=2, averaging=0.5
)
LSTM_RECIPE = replace(CNN_RECIPE, feature_rate=6e-3, head_rate=6e-3)


class WordFeatures(TextFeatures):
    """A feature component on word vectors. It has no windows, so a document is one sequence of words."""

    def __init__(self, vectors: TunedVectors) -> None:
        super().__init__()
        self.vectors = vectors

    def _batch(self, documents: list[Document]) -> Tensor:
        tokens_BL, present_BL = padded([words or [PADDING] for [words] in documents], PADDING)
        device = self.vectors.table.device
        return self._pool(self.vectors(tokens_BL.to(device)), present_BL.to(device).bool())

    @abstractmethod
    def _pool(self, words_BLD: Tensor, present_BL: Tensor) -> Tensor: ...


class Cnn(WordFeatures):
    """The CNN of Kim (2014), as Zhang et al. (2019) use it. A feature is a filter's largest response."""

    width = len(KERNELS) * FILTERS

    def __init__(self, vectors: TunedVectors) -> None:
        super().__init__(vectors)
        self.kernels = nn.ModuleList(PooledKernel(size * vectors.width, FILTERS) for size in KERNELS)

    def _pool(self, words_BLD: Tensor, present_BL: Tensor) -> Tensor:
        # Every text is padded with a whole kernel of zeros, so further padding in a batch changes no maximum.
        words_BLD = pad(words_BLD, (0, 0, max(KERNELS) - 1, max(KERNELS)))
        return torch.cat([kernel(words_BLD) for kernel in self.kernels], 1).relu()


class PooledKernel(nn.Linear):
    """A convolution followed by max pooling.

    Only the position of the maximum has a gradient. Finding that position first, and differentiating there
    alone, is several times faster than a backward pass through the whole convolution.
    """

    def forward(self, input: Tensor) -> Tensor:
        """Map (B, L, D) to (B, F)."""
        batch, length, width = input.shape
        weights_FKD = self.weight.view(self.out_features, -1, width)
        # A CPU is fastest with texts as images one pixel high, with their channels last.
        with torch.no_grad():
            responses = conv2d(input[:, None].permute(0, 3, 1, 2), weights_FKD[:, None].permute(0, 3, 1, 2))
            largest, places = max_pool2d(responses, (1, responses.shape[3]), return_indices=True)
        if not torch.is_grad_enabled():
            largest_BF: Tensor = largest.flatten(1)
            return largest_BF + self.bias
        starts_BF = places.flatten(1) + length * torch.arange(batch, device=input.device)[:, None]
        rows_BFK = starts_BF[..., None] + torch.arange(weights_FKD.shape[1], device=input.device)
        winners = input.flatten(0, 1).index_select(0, rows_BFK.flatten()).view(batch, *self.weight.shape)
        return (winners * self.weight).sum(2) + self.bias


class PooledLstm(WordFeatures):
    """A BiLSTM whose features are each unit's largest state, in both directions."""

    def __init__(self, vectors: TunedVectors, hidden: int) -> None:
        super().__init__(vectors)
        self.lstm = BiLstm(vectors.width, hidden, LSTM_DROPOUT)
        self.width = 2 * hidden

    def _pool(self, words_BLD: Tensor, present_BL: Tensor) -> Tensor:
        states: Tensor = self.lstm(words_BLD, present_BL)
        return states.masked_fill(~present_BL[..., None], -torch.inf).max(1).values


class WordTextEncoder(WordVectorEncoder, TextEncoder):
    """Reads as many of a text's first words as a transformer's windows would hold tokens."""

    @property
    def _limit(self) -> int:
        assert self.spec.max_windows, "An encoder that trains always has a limit."
        return self.spec.window * self.spec.max_windows

    def vocabulary(self, texts: Sequence[str]) -> Vocabulary:
        if self.spec.pretrained and not self.spec.tune_vectors:
            return Vocabulary()
        new, limit = [], self._limit
        if self.vectors.words is not None:
            used = [_first_words(text[: LONGEST_TOKEN * limit], limit + 1)[:limit] for text in texts]
            look_up = word_rows(self.vectors.words)
            new = shared_words(compress(words, (row == UNKNOWN for row in look_up(words))) for words in used)
        documents = self.reader(Vocabulary(words=new))(texts)
        return Vocabulary(words=new, tuned_rows=sorted(shared(rows for [rows] in documents)))

    def reader(self, vocabulary: Vocabulary) -> Read:
        vectors, limit = self.vectors, self._limit
        look_up = None if vectors.words is None else word_rows([*vectors.words, *vocabulary.words])

        def document(text: str) -> Document:
            opening = text[: LONGEST_TOKEN * limit]
            # One extra word is taken, which shows whether the text is longer than the limit.
            rows = look_up(_first_words(opening, limit + 1)) if look_up else vectors.tokenise(opening).ids
            if len(rows) > limit or len(opening) < len(text):
                self.tell_cut([hash(text)])
            return [rows[:limit]]

        return lambda texts: list(map(document, texts))

    def _tuned_vectors(self, vocabulary: Vocabulary) -> TunedVectors:
        pretrained = self.vectors.table
        table = torch.zeros(RESERVED, LEARNED_WIDTH) if pretrained is None else pretrained
        table = torch.cat([table, table.new_zeros(len(vocabulary.words), table.shape[1])])
        return TunedVectors(table, vocabulary.tuned_rows, LEARNED_SPREAD if pretrained is None else 0.0)


class CnnEncoder(WordTextEncoder):
    def recipe(self) -> Recipe:
        return CNN_RECIPE

    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        return Cnn(self._tuned_vectors(vocabulary))


class LstmEncoder(WordTextEncoder):
    def recipe(self) -> Recipe:
        return LSTM_RECIPE

    def features(self, vocabulary: Vocabulary) -> TextFeatures:
        return PooledLstm(self._tuned_vectors(vocabulary), self.spec.hidden_size)


@lru_cache(REMEMBERED_TEXTS)
def _first_words(text: str, limit: int) -> list[str]:
    return list(map(sys.intern, split_words(text)[:limit]))
