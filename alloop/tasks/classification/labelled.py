"""The labelled items' features among a saved classifier's tensors."""

from collections.abc import Callable

from torch import Tensor

from alloop.models.base import Labelled

FEATURES, CLASSES = "labelled.features", "labelled.classes"

FindLabelled = Callable[[], Labelled | None]  # None for a model that was saved without them


def labelled_tensors(labelled: Labelled | None) -> dict[str, Tensor]:
    return {FEATURES: labelled.features.half(), CLASSES: labelled.classes} if labelled else {}


def stored_labelled(tensors: dict[str, Tensor]) -> FindLabelled:
    """Takes its own out of `tensors`."""
    features, classes = tensors.pop(FEATURES, None), tensors.pop(CLASSES, None)
    return lambda: None if features is None or classes is None else Labelled(features, classes)
