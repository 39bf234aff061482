"""The features of texts' passages. In multiple-instance learning, a text is called a bag of its passages.

N counts texts, P passages, C classes and D a vector's dimensions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from alloop.models.text.ngrams import Rows

Places = NDArray[np.int64]
Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Bags:
    """A row for each passage, text after text. A kind of feature that the encoder lacks has no columns."""

    vectors: Tensor  # (P, D), on the CPU
    ngrams: Rows
    sizes: Places  # (N,): each text's number of passages, which is at least 1

    @classmethod
    def joined(cls, parts: Sequence["Bags"]) -> "Bags":
        return cls(
            torch.cat([part.vectors for part in parts]).float(),
            Rows(sparse.vstack([part.ngrams for part in parts], format="csr")),
            np.concatenate([part.sizes for part in parts]),
        )

    @cached_property
    def edges(self) -> Places:
        """(N + 1,): each text's first row, and then the number of rows."""
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def owners(self) -> Places:
        """(P,): each passage's text."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @property
    def membership(self) -> Rows:
        """(N, P): 1 where a passage belongs to a text."""
        size = len(self.owners)
        cells = np.ones(size, np.float32), np.arange(size, dtype=np.int32), self.edges.astype(np.int32)
        return Rows(cells, shape=(len(self.sizes), size))

    @cached_property
    def passage_counts(self) -> Rows:
        """For each text and n-gram, the number of the text's passages that have the n-gram."""
        ngrams = self.ngrams
        ones = Rows((np.ones_like(ngrams.data), ngrams.indices, ngrams.indptr), shape=ngrams.shape)
        counts = Rows(self.membership @ ones)
        counts.sort_indices()
        return counts

    def texts(self, start: int, end: int) -> "Bags":
        """Return the bags of a run of texts, without copying their features."""
        first, last, ngrams = self.edges[start], self.edges[end], self.ngrams
        ends = ngrams.indptr[first : last + 1]
        cells = slice(ends[0], ends[-1])
        part = Rows((last - first, ngrams.shape[1]), dtype=np.float32)
        # scipy's constructor would copy a small part of a large array.
        part.data, part.indices, part.indptr = ngrams.data[cells], ngrams.indices[cells], ends - ends[0]
        return Bags(self.vectors[first:last], part, self.sizes[start:end])

    def passages(self, rows: Places) -> "Bags":
        """Return only these rows, which are in ascending order. A text that has none of them is left out."""
        sizes = np.unique(self.owners[rows], return_counts=True)[1]
        return Bags(self.vectors[rows], self.ngrams[rows], sizes)

    def highest(self, scores_PC: Scores) -> Scores:
        """Return (N, C): each text's highest score for each class."""
        return np.asarray(np.maximum.reduceat(scores_PC, self.edges[:-1]))

    def best(self, scores_PC: Scores) -> Places:
        """Return (N, C): the row of each text's first passage with the highest score for each class."""
        is_best = scores_PC >= self.highest(scores_PC)[self.owners]
        rows_PC = np.where(is_best, np.arange(len(scores_PC))[:, None], len(scores_PC))
        return np.asarray(np.minimum.reduceat(rows_PC, self.edges[:-1]))
