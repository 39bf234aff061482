"""Where tensors live, and how exactly a frozen encoder computes there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch

from alloop.hardware import current_hardware

Precision = Literal["int8", "float16", "float32"]
_USUAL: dict[str, Precision] = {"cpu": "int8", "cuda": "float16", "mps": "float32"}


def encoding_device() -> torch.device:
    """For a transformer's frozen layers, which is most of the work."""
    name = current_hardware().device
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def current_device() -> torch.device:
    """For all else. Apple's GPU has no float64, which the scores need."""
    device = encoding_device()
    return torch.device("cpu") if device.type == "mps" else device


def chosen_precision(setting: Precision | Literal["auto"]) -> Precision:
    return _USUAL[encoding_device().type] if setting == "auto" else setting


def seeded(seed: int) -> torch.Generator:
    """Always on the CPU, so that a seed draws the same numbers with and without a GPU."""
    return torch.Generator().manual_seed(seed)


@contextmanager
def seeding(seed: int) -> Iterator[None]:
    """Seed torch's own generator, which initial weights and dropout use, and then put it back."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
