"""Trainable feature components that give one vector for a whole text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alloop.models.batching import Sequences, length_batches
from alloop.models.cache.layout import source_of
from alloop.models.encoders.layers import SplitEncoder

BATCH_TOKENS = 8192

Document = list[list[int]]  # a text's tokens, window by window


class CachedDocument(Document):
    """A document for a transformer to read, with the name that its text has in the token cache."""

    def __init__(self, windows: Document, text: str) -> None:
        super().__init__(windows)
        self.source = source_of(text)


def tokens_in(document: Document) -> int:
    return sum(map(len, document))


class TextFeatures(nn.Module, ABC):
    width: int

    def forward(self, documents: Sequence[Document]) -> Tensor:
        """Return (documents, width). A text's vector does not depend on the other texts."""
        batches = list(length_batches(list(map(tokens_in, documents)), BATCH_TOKENS))
        vectors = torch.cat([self._batch([documents[row] for row in batch]) for batch in batches])
        return vectors[torch.tensor([row for batch in batches for row in batch]).argsort()]

    @abstractmethod
    def _batch(self, documents: list[Document]) -> Tensor: ...


class PooledTransformer(TextFeatures):
    """Pools the last layer over all of a text's windows. Only the layers that train belong to this module."""

    def __init__(self, encoder: SplitEncoder) -> None:
        super().__init__()
        self._encoder, self.top = encoder, encoder.top()
        self._pooler, self._prompt_tokens = encoder.pooler, encoder.splitter.before_text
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
