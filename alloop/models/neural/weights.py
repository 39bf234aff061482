"""Selects the weights of a network that are saved, and restores them."""

from pathlib import Path

import torch
from torch import Tensor, nn

from alloop.models.saved import damaged


def trainable(network: nn.Module) -> dict[str, Tensor]:
    return {name: weights for name, weights in network.named_parameters() if weights.requires_grad}


@torch.no_grad()
def restore(weights: dict[str, Tensor], stored: dict[str, Tensor], folder: Path) -> None:
    """Overwrite a network's `weights` with those that were `stored` in `folder`."""
    wanted, found = ({name: each.shape for name, each in part.items()} for part in (weights, stored))
    if wanted != found:
        raise damaged(folder)
    for name, own in weights.items():
        own.copy_(stored[name])
