"""Chooses the device for tensors and the precision of a frozen encoder, and seeds random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from alloop.hardware import current_hardware

Precision = Literal["int8", "float16", "float32"]
_USUAL: dict[str, Precision] = {"cpu": "int8", "cuda": "float16", "mps": "float32"}


def encoding_device() -> torch.device:
    """Return the device for a transformer's frozen layers, which are most of the work."""
    name = current_hardware().device
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def current_device() -> torch.device:
    """Return the device for all other work. It is never Apple's GPU, since the scores need float64."""
    device = encoding_device()
    return torch.device("cpu") if device.type == "mps" else device


def chosen_precision(setting: Precision | Literal["auto"]) -> Precision:
    return _USUAL[encoding_device().type] if setting == "auto" else setting


def seeded(seed: int) -> torch.Generator:
    """Return a generator on the CPU, so that a seed draws the same numbers with and without a GPU."""
    return torch.Generator().manual_seed(seed)


@contextmanager
def seeding(seed: int) -> Iterator[None]:
    """Seed torch's global generator within the block. Initial weights and dropout draw from it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
