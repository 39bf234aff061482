"""Temperature scaling of a head's logits, and the sharpening of its guesses for self-training."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

GUESS_SHARPNESS = 3.0


def calibrate(outputs: Tensor, targets: Tensor, usual: float) -> tuple[float, float]:
    """Return the lowest log loss of `softmax(scale × outputs)`, and the scale that gives it.

    The scale is searched on a grid around `usual`.
    """

    def loss(scale: float) -> float:
        # A weak prior keeps a handful of labels from setting the scale to nothing or to infinity.
        prior = 2 * math.log(scale / usual) ** 2
        return float(cross_entropy(scale * outputs, targets, reduction="sum")) + prior

    return min((loss(scale), scale) for scale in (usual / 7 * torch.logspace(0, 1.5, 31)).tolist())


def sharpened(logits: Tensor) -> Tensor:
    """Return sharper probabilities that keep each class's share, so that rare classes are not lost."""
    shares, guesses = logits.softmax(1).mean(0), (GUESS_SHARPNESS * logits).softmax(1)
    for _ in range(20):
        guesses = guesses * shares / guesses.mean(0).clamp(min=1e-12)
        guesses /= guesses.sum(1, keepdim=True)
    return guesses
