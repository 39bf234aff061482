"""Feature components that train, and give one vector for a whole text.

B counts texts, L tokens, D a word vector's dimensions, F filters and K a kernel's words.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad

from alloop.models.batching import Sequences, length_batches, padded
from alloop.models.cache.token_cache import source_of
from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.pooling import Pooler
from alloop.models.neural.recurrent import BiLstm
from alloop.models.neural.tuned_vectors import TunedVectors
from alloop.models.text.word_vectors import PADDING

KERNELS = (3, 4, 5)
FILTERS = 100
BATCH_TOKENS = 8192
LSTM_DROPOUT = 0.1

Document = list[list[int]]  # a text's tokens, window by window


class CachedDocument(Document):
    """A document that a transformer reads, with the name that its text has in the token cache."""

    def __init__(self, windows: Document, text: str) -> None:
        super().__init__(windows)
        self.source = source_of(text)


def tokens_in(document: Document) -> int:
    return sum(map(len, document))


class TextFeatures(nn.Module, ABC):
    width: int

    def forward(self, documents: Sequence[Document]) -> Tensor:
        """(documents, width). A text's vector does not depend on the others."""
        batches = list(length_batches(list(map(tokens_in, documents)), BATCH_TOKENS))
        vectors = torch.cat([self._batch([documents[row] for row in batch]) for batch in batches])
        return vectors[torch.tensor([row for batch in batches for row in batch]).argsort()]

    @abstractmethod
    def _batch(self, documents: list[Document]) -> Tensor: ...


class WordFeatures(TextFeatures):
    """Reads word vectors, and has no windows: a document is one run of words."""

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
    """Kim (2014), as in Zhang et al.: each filter's largest response anywhere in the text."""

    width = len(KERNELS) * FILTERS

    def __init__(self, vectors: TunedVectors) -> None:
        super().__init__(vectors)
        self.kernels = nn.ModuleList(PooledKernel(size * vectors.width, FILTERS) for size in KERNELS)

    def _pool(self, words_BLD: Tensor, present_BL: Tensor) -> Tensor:
        # Padding is zeros. Every text gets a whole kernel of it, so any more in a batch changes no maximum.
        words_BLD = pad(words_BLD, (0, 0, max(KERNELS) - 1, max(KERNELS)))
        return torch.cat([kernel(words_BLD) for kernel in self.kernels], 1).relu()


class PooledKernel(nn.Linear):
    """Convolution, then max pooling.

    Only the winning place has a gradient. Finding it first, and differentiating there alone, is several times
    faster than going back through the whole convolution.
    """

    def forward(self, input: Tensor) -> Tensor:
        """From (B, L, D) to (B, F)."""
        batch, length, width = input.shape
        weights_FKD = self.weight.view(self.out_features, -1, width)
        with torch.no_grad():  # as images one pixel high with their channels last, which a CPU is fastest at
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
    """Each unit's largest state, in both directions."""

    def __init__(self, vectors: TunedVectors, hidden: int) -> None:
        super().__init__(vectors)
        self.lstm = BiLstm(vectors.width, hidden, LSTM_DROPOUT)
        self.width = 2 * hidden

    def _pool(self, words_BLD: Tensor, present_BL: Tensor) -> Tensor:
        states: Tensor = self.lstm(words_BLD, present_BL)
        return states.masked_fill(~present_BL[..., None], -torch.inf).max(1).values


class PooledTransformer(TextFeatures):
    """The last layer, pooled over all windows. Only the layers that train are a part of this module."""

    def __init__(self, encoder: SplitEncoder, pooler: Pooler, prompt_tokens: int) -> None:
        super().__init__()
        self._encoder, self.top = encoder, encoder.top()
        self._pooler, self._prompt_tokens = pooler, prompt_tokens
        self.width = self._pool([torch.ones(1, encoder.width)], [[[0]]]).shape[1]

    def _batch(self, documents: list[Document]) -> Tensor:
        windows = [window for document in documents for window in document]
        sources = [
            each.source if isinstance(each, CachedDocument) else "" for each in documents for _ in each
        ]
        return self._pool(self._encoder.states(self.top, Sequences.of(windows, sources)), documents)

    def _pool(self, states: list[Tensor], documents: list[Document]) -> Tensor:
        tokens = list(map(tokens_in, documents))
        if self._pooler.is_mean:
            parts = torch.cat(states).split(tokens)
        else:
            windows = torch.stack([self._pooler.window(each, self._prompt_tokens) for each in states])
            parts = windows.split(list(map(len, documents)))
        return self._pooler.finish(torch.stack([part.sum(0) for part in parts]), torch.tensor(tokens))
