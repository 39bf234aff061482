"""The matrix products that scoring spends its time in."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from alloop.models.text.ngrams import Rows

FEWEST_ROWS = 256  # fewer rows do not repay oneDNN's rearranging of the weights on each call


def dense_product(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weights.T + bias`."""
    if (
        rows.is_cuda
        or len(rows) < FEWEST_ROWS
        or not weights.numel()
        or not torch.backends.mkldnn.is_available()
    ):
        return linear(rows, weights, bias)
    # The product is computed as a convolution over an image one pixel wide. On AMD's processors that takes
    # two thirds of the time.
    image, filters = (each.permute(0, 3, 1, 2) for each in (rows[None, :, None], weights[:, None, None]))
    convolved = torch.mkldnn_convolution(image, filters, bias, (0, 0), (1, 1), (1, 1), 1)
    return convolved[0, :, :, 0].T.contiguous()


def sparse_product(rows: Rows, weights: Tensor) -> Tensor:
    """Return `rows @ weights`, on the weights' device."""
    if not rows.nnz:
        return weights.new_zeros(rows.shape[0], weights.shape[1])
    indices, offsets, values = (
        torch.from_numpy(array).to(weights.device) for array in (rows.indices, rows.indptr, rows.data)
    )
    return embedding_bag(
        indices, weights, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )
