"""Dense vectors for clustering texts by their wording: latent semantic analysis."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from alloop.models.device import seeded
from alloop.models.products import sparse_product
from alloop.models.text.ngrams import Rows, commonest, inverse_frequencies, tf_idf

DIMENSIONS, SPARE_DIMENSIONS = 128, 10
NGRAMS = 30_000
ITERATIONS = 2


def topics(counts: Rows) -> Tensor:
    """(texts, up to 128), each of length 1. Comparable within one call only."""
    # A randomised SVD (Halko et al., 2011) that factorises only on the texts' side, and uses every core.
    # Every batch waits for it, and scikit-learn's takes two to four times as long even on one core.
    weighted = tf_idf(counts, inverse_frequencies(counts))[:, commonest(counts, NGRAMS)]
    transposed = Rows(weighted.T)
    loadings = torch.randn(weighted.shape[1], DIMENSIONS + SPARE_DIMENSIONS, generator=seeded(0))
    for _ in range(1 + ITERATIONS):
        basis = torch.linalg.qr(sparse_product(weighted, loadings)).Q
        loadings = sparse_product(transposed, basis.contiguous())
    squares, turn = torch.linalg.eigh(loadings.T @ loadings)
    return normalize((basis @ (turn * squares.clamp(min=0).sqrt()))[:, -DIMENSIONS:])
