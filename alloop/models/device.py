"""Where tensors live, and how exactly a frozen encoder computes there."""

from typing import Literal

import torch

from alloop.hardware import current_hardware

Precision = Literal["int8", "float16", "float32"]


def current_device() -> torch.device:
    name = current_hardware().device
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def chosen_precision(setting: Precision | Literal["auto"]) -> Precision:
    if setting == "auto":
        return "float16" if current_device().type == "cuda" else "int8"
    return setting


def seeded(seed: int) -> torch.Generator:
    """Always on the CPU, so that a seed draws the same numbers with and without a GPU."""
    return torch.Generator().manual_seed(seed)
