"""A linear layer over dense and sparse features, and T samples of it in one product."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from alloop.models.batching import length_batches
from alloop.models.ngrams import Rows

SPARSE_BLOCK = 16_384  # non-zero features gathered at once; small enough to stay in the processor's cache


@dataclass(frozen=True)
class Features:
    """What the head reads. Either block may have no columns."""

    dense: Tensor
    sparse: Rows


def sparse_product(rows: Rows, weights: Tensor) -> Tensor:
    """`rows @ weights`, on the weights' device."""
    if not rows.nnz:
        return weights.new_zeros(rows.shape[0], weights.shape[1])
    indices, offsets, values = (
        torch.from_numpy(array).to(weights.device) for array in (rows.indices, rows.indptr, rows.data)
    )
    return torch.nn.functional.embedding_bag(
        indices, weights, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )


def dropout_masks(features: int, samples: int, rate: float, generator: torch.Generator) -> Tensor:
    """(features, samples): true where a feature is kept."""
    return torch.rand(features, samples, generator=generator) >= rate


@dataclass(frozen=True)
class LinearHead:
    dense: Tensor  # (dense features, classes)
    sparse: Tensor  # (sparse features, classes)
    bias: Tensor  # (classes,)

    def logits(self, features: Features) -> Tensor:
        return features.dense @ self.dense + sparse_product(features.sparse, self.sparse) + self.bias

    def with_dropout(
        self,
        rate: float,
        samples: int,
        generator: torch.Generator,
        basis: tuple[Tensor, Tensor] | None = None,
    ) -> "SampledHead":
        """Draw the masks once and fold them into the weights.

        With a `basis` (B and its inverse), dropout acts on `dense features @ B`.
        """
        dense_kept, sparse_kept = (
            dropout_masks(len(weights), samples, rate, generator).to(self.bias.device)
            for weights in (self.dense, self.sparse)
        )
        weights = self.dense if basis is None else basis[1] @ self.dense
        folded = (dense_kept[:, None, :] * (weights / (1 - rate))[:, :, None]).flatten(1)
        folded = folded if basis is None else basis[0] @ folded
        return SampledHead(
            folded, self.sparse / (1 - rate), sparse_kept, self.bias.repeat_interleave(samples)
        )


@dataclass(frozen=True)
class SampledHead:
    dense: Tensor  # (dense features, classes × samples)
    sparse: Tensor  # (sparse features, classes)
    sparse_kept: Tensor  # (sparse features, samples)
    bias: Tensor  # (classes × samples,)

    def logits(self, features: Features) -> Tensor:
        """(items, samples, classes). Samples lie side by side in memory, so work on few classes vectorises too."""
        logits = torch.addmm(self.bias, features.dense, self.dense)
        logits = logits.view(len(logits), -1, self.sparse_kept.shape[1])
        if features.sparse.nnz:
            self._add_sparse(logits, features.sparse)
        return logits.mT

    def _add_sparse(self, logits: Tensor, rows: Rows) -> None:
        # Folding masks into every n-gram's weights would take gigabytes. An item needs only its own.
        lengths = np.diff(rows.indptr)
        for batch in length_batches(lengths.tolist(), SPARSE_BLOCK):
            steps = np.arange(lengths[batch[0]])
            present = steps < lengths[batch, None]
            places = np.where(present, rows.indptr[batch, None] + steps, 0)
            columns = torch.from_numpy(rows.indices[places]).to(logits.device).flatten()
            values = torch.from_numpy(rows.data[places] * present).to(logits.device)
            kept = self.sparse_kept.index_select(0, columns).view(*values.shape, logits.shape[2])
            weights = self.sparse.index_select(0, columns).view(*values.shape, logits.shape[1])
            logits[batch] += weights.mul_(values[..., None]).mT @ kept.view(torch.uint8).float()
