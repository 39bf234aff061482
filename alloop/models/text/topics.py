"""Latent semantic analysis, which gives dense vectors for clustering texts by their wording."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.models.device import seeded
from alloop.models.products import sparse_product
from alloop.models.text.ngrams import Rows, commonest, inverse_frequencies, tf_idf

DIMENSIONS, OVERSAMPLING = 128, 10
NGRAMS = 30_000
ITERATIONS = 2


def topics(counts: Rows) -> Tensor:
    """Return unit vectors as (texts, up to 128). They are comparable within one call only."""
    # This is a randomised SVD (Halko et al., 2011) that orthogonalises only on the texts' side, and uses
    # every core. Every batch waits for it, and scikit-learn's takes two to four times as long even on one
    # core.
    weighted = tf_idf(counts, inverse_frequencies(counts))[:, commonest(counts, NGRAMS)]
    transposed = Rows(weighted.T)
    loadings = torch.randn(weighted.shape[1], DIMENSIONS + OVERSAMPLING, generator=seeded(0))
    for _ in range(1 + ITERATIONS):
        basis = torch.linalg.qr(sparse_product(weighted, loadings)).Q
        loadings = sparse_product(transposed, basis.contiguous())
    squares, turn = torch.linalg.eigh(loadings.T @ loadings)
    return normalize((basis @ (turn * squares.clamp(min=0).sqrt()))[:, -DIMENSIONS:])
