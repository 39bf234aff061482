"""The labeled items' features among a saved classifier's tensors."""

from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from alloop.models.base import Labeled
from alloop.models.saved import damaged

FEATURES, CLASSES = "labeled.features", "labeled.classes"

FindLabeled = Callable[[], Labeled]


def labeled_tensors(labeled: Labeled) -> dict[str, Tensor]:
    return {FEATURES: labeled.features.half(), CLASSES: labeled.classes}


def stored_labeled(tensors: dict[str, Tensor], folder: Path) -> FindLabeled:
    """Takes its own out of `tensors`."""
    if not {FEATURES, CLASSES} <= tensors.keys():
        raise damaged(folder)
    labeled = Labeled(tensors.pop(FEATURES), tensors.pop(CLASSES))
    return lambda: labeled
