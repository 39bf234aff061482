"""Where tensors live."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def seeded(seed: int) -> torch.Generator:
    """Always on the CPU, so that a seed draws the same numbers with and without a GPU."""
    return torch.Generator().manual_seed(seed)
