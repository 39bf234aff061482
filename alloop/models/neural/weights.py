"""Which of a network's weights are saved, and how they are put back."""

from pathlib import Path

import torch
from torch import Tensor, nn

from alloop.models.saved import damaged


def trainable(network: nn.Module) -> dict[str, Tensor]:
    return {name: weights for name, weights in network.named_parameters() if weights.requires_grad}


@torch.no_grad()
def restore(weights: dict[str, Tensor], stored: dict[str, Tensor], folder: Path) -> None:
    """Overwrite a network's `weights` with those that were `stored` in `folder`."""
    if {name: own.shape for name, own in weights.items()} != {
        name: each.shape for name, each in stored.items()
    }:
        raise damaged(folder)
    for name, own in weights.items():
        own.copy_(stored[name])
