"""A linear layer over dense and sparse features, and many dropout samples of it in one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.models.batching import length_batches
from alloop.models.products import dense_product, sparse_product
from alloop.models.text.ngrams import Rows

RIVALS = 16
SPARSE_BLOCK = 16_384  # so few non-zero features are gathered at once that they stay in the processor's cache


@dataclass(frozen=True)
class Features:
    """The head's input. Either block may have no columns."""

    dense: Tensor
    sparse: Rows

    def rows(self, rows: NDArray[np.int64]) -> "Features":
        return Features(self.dense[rows], self.sparse[rows])


def dropout_masks(features: int, samples: int, rate: float, generator: torch.Generator) -> Tensor:
    """Return masks as (features, samples), which are true where a feature is kept."""
    return torch.rand(features, samples, generator=generator) >= rate


@dataclass(frozen=True)
class LinearHead:
    dense: Tensor  # (dense features, classes)
    sparse: Tensor  # (sparse features, classes)
    bias: Tensor  # (classes,)

    def logits(self, features: Features) -> Tensor:
        dense = dense_product(features.dense, self.dense.T, self.bias)
        return dense + sparse_product(features.sparse, self.sparse)

    def times(self, scale: float) -> "LinearHead":
        return LinearHead(scale * self.dense, scale * self.sparse, scale * self.bias)

    @classmethod
    def mean_of(cls, heads: Sequence["LinearHead"]) -> "LinearHead":
        parts = zip(*((head.dense, head.sparse, head.bias) for head in heads), strict=True)
        return cls(*(torch.stack(part).mean(0) for part in parts))

    def with_dropout(
        self,
        rate: float,
        samples: int,
        generator: torch.Generator,
        basis: tuple[Tensor, Tensor] | None = None,
    ) -> "SampledHead":
        """Draw the dropout masks once, and multiply them into the weights.

        If a `basis` is given as a matrix B and its inverse, dropout acts on `dense features @ B`.
        """
        dense_kept, sparse_kept = (
            dropout_masks(len(weights), samples, rate, generator).to(self.bias.device)
            for weights in (self.dense, self.sparse)
        )
        weights = self.dense if basis is None else basis[1] @ self.dense
        folded = (weights / (1 - rate)).T.contiguous()[:, None] * dense_kept.T.contiguous()
        by_class = (
            folded if basis is None else dense_product(folded.flatten(0, 1), basis[0]).view(folded.shape)
        )
        return SampledHead(self, by_class, self.sparse / (1 - rate), sparse_kept)


@dataclass(frozen=True)
class SampledHead:
    """A linear head under a fixed set of dropout masks."""

    mean: LinearHead
    dense: Tensor  # (classes, samples, dense features)
    sparse: Tensor  # (sparse features, classes)
    sparse_kept: Tensor  # (sparse features, samples)

    def logits(self, features: Features, rivals: int | None = None) -> Tensor:
        """Return (items, samples, classes). The samples are contiguous in memory, so that they vectorise.

        With `rivals`, only that many of an item's likeliest classes are sampled. The rest keep their mean.
        """
        classes, samples, _ = self.dense.shape
        if rivals is None:
            bias = self.mean.bias.repeat_interleave(samples)
            logits = dense_product(features.dense, self.dense.flatten(0, 1), bias).view(-1, classes, samples)
            self._add_sparse(logits, features.sparse, None)
            return logits.mT
        mean = self.mean.logits(features)
        chosen = mean.topk(rivals).indices
        sampled = self.mean.bias[chosen, None].repeat(1, 1, samples)
        by_class = chosen.flatten().argsort(stable=True).split(chosen.flatten().bincount().tolist())
        for column, places in enumerate(by_class if self.dense.numel() else []):
            product = dense_product(features.dense.index_select(0, places // rivals), self.dense[column])
            sampled.view(-1, samples).index_add_(0, places, product)
        self._add_sparse(sampled, features.sparse, chosen)
        logits = mean[:, :, None].repeat(1, 1, samples)
        logits[torch.arange(len(mean), device=mean.device)[:, None], chosen] = sampled
        return logits.mT

    def _add_sparse(self, logits: Tensor, rows: Rows, chosen: Tensor | None) -> None:
        # Multiplying the masks into every n-gram's weights would take gigabytes, so each item gathers only
        # its own n-grams.
        lengths = np.diff(rows.indptr)
        for batch in length_batches(lengths.tolist(), SPARSE_BLOCK) if rows.nnz else []:
            steps = np.arange(lengths[batch[0]])
            present = steps < lengths[batch, None]
            places = np.where(present, rows.indptr[batch, None] + steps, 0)
            columns = torch.from_numpy(rows.indices[places]).to(logits.device).flatten()
            values = torch.from_numpy(rows.data[places] * present).to(logits.device)
            kept = self.sparse_kept.index_select(0, columns).view(*values.shape, logits.shape[2])
            weights = self.sparse.index_select(0, columns).view(*values.shape, self.sparse.shape[1])
            if chosen is not None:
                weights = weights.gather(2, chosen[batch, None].expand(-1, len(steps), -1))
            logits[batch] += weights.mul_(values[..., None]).mT @ kept.view(torch.uint8).float()

    def likely_logits(self, features: Features) -> Tensor:
        """Return `logits`. Among many classes only the likeliest are sampled, as the rest hardly ever win."""
        return self.logits(features, RIVALS if len(self.mean.bias) > 2 * RIVALS else None)
