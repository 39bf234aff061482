"""Turns frozen encodings into the head's features. It is fitted with each model, and then deterministic.

A vector becomes its kernel similarities to landmarks, which are items seen in training, so that a linear head
can draw curved decision boundaries. N-gram counts become TF-IDF weights of the n-grams that occur in
training.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from alloop.models.device import current_device
from alloop.models.encoders.frozen import Encoded
from alloop.models.linear.head import Features
from alloop.models.products import dense_product
from alloop.models.text.ngrams import Rows, column_picker, commonest, tf_idf

MAX_NGRAMS = 2**18
SHARPNESS = 2.0
SKETCH_WIDTH = 1024


@dataclass(frozen=True)
class Expansion:
    centre: Tensor
    landmarks: Tensor
    idf: Tensor
    ngrams: Tensor  # the hash buckets that have weights, in ascending order

    @classmethod
    def fit(cls, encoded: Encoded, idf: NDArray[np.float32] | None, most_landmarks: int) -> "Expansion":
        centre, landmarks = torch.empty(0), torch.empty(0, 0)
        if encoded.vectors is not None:
            centre = encoded.vectors.mean(0)
            landmarks = normalize(encoded.vectors[:most_landmarks] - centre)
        ngrams = np.empty(0, np.int64) if encoded.counts is None else commonest(encoded.counts, MAX_NGRAMS)
        weights = torch.empty(0) if idf is None else torch.from_numpy(idf)
        return cls(centre, landmarks, weights, torch.from_numpy(ngrams))

    def __call__(self, encoded: Encoded) -> Features:
        if encoded.vectors is None:
            assert encoded.counts is not None
            dense = torch.empty(encoded.counts.shape[0], 0, device=current_device())
        else:
            dense = self.similarities(self.directions(encoded.vectors))
        if encoded.counts is None:
            return Features(dense, Rows(np.empty((len(dense), 0), np.float32)))
        return Features(dense, self._known_ngrams(tf_idf(encoded.counts, self.idf.numpy())))

    @cached_property
    def _known_ngrams(self) -> Callable[[Rows], Rows]:
        return column_picker(self.ngrams.numpy())

    def compact(self, vectors: Tensor | None, sparse: Rows) -> Tensor:
        """Join items' vectors and TF-IDF weights into dense rows of length about 1, for measuring distances.

        The n-grams are summed into a few columns with random signs (a count sketch), which keeps inner
        products on average.
        """
        views = [] if vectors is None else [self.directions(vectors)]
        if len(self.idf):
            buckets = self.ngrams.numpy()  # these are hashes already
            signs = (1 - 2 * (buckets // SKETCH_WIDTH % 2)).astype(np.float32)
            columns = (buckets % SKETCH_WIDTH).astype(sparse.indices.dtype)
            cells = (sparse.data * signs[sparse.indices], columns[sparse.indices], sparse.indptr)
            views.append(torch.from_numpy(Rows(cells, shape=(sparse.shape[0], SKETCH_WIDTH)).toarray()))
        return torch.hstack(views).div_(len(views) ** 0.5)

    def with_first(self, landmarks: int) -> "Expansion":
        """Return a copy that has only so many of the first landmarks."""
        return replace(self, landmarks=self.landmarks[:landmarks])

    def with_ngrams(self, buckets: NDArray[np.int64]) -> "Expansion":
        """Return a copy that has these n-grams besides its own."""
        return replace(self, ngrams=torch.from_numpy(np.union1d(self.ngrams.numpy(), buckets)))

    def whitening(self) -> tuple[Tensor, Tensor]:
        return whitening(self.similarities(self.landmarks))

    def directions(self, vectors: Tensor) -> Tensor:
        return normalize(vectors - self.centre)

    def similarities(self, directions: Tensor) -> Tensor:
        device = current_device()
        landmarks = SHARPNESS * self.landmarks.to(device)
        less = landmarks.new_full([len(landmarks)], -SHARPNESS)
        return dense_product(directions.to(device), landmarks, less).exp_()


def whitening(among_landmarks: Tensor) -> tuple[Tensor, Tensor]:
    """Return the symmetric change of basis that decorrelates the similarities, and its inverse.

    Raw similarities are strongly correlated, so dropping some of them only adds noise. After whitening, each
    feature corresponds to its own landmark, and a dropout mask acts like leaving out some training items.
    """
    values, vectors = torch.linalg.eigh(among_landmarks)
    roots = values.clamp(min=1e-3).sqrt()
    return dense_product(vectors / roots, vectors), dense_product(vectors * roots, vectors)
