"""A linear head that scores every passage. A text's logit for a class is its highest score.

N counts texts, P passages, C the classes that rest on a passage, and T samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from alloop.models.linear.head import Features, LinearHead, dropout_masks
from alloop.models.passages.bags import Bags, Scores
from alloop.models.products import sparse_product
from alloop.models.text.ngrams import Rows, column_picker

PREFIX = "passages."  # how the names of its tensors start in a saved model


@dataclass(frozen=True)
class PassageHead:
    """All its tensors are on the CPU."""

    columns: Tensor  # (C,): the places of its classes among those of the model
    centre: Tensor  # the mean of the training passages' vectors
    ngrams: Tensor  # the hash buckets that have weights, in ascending order
    linear: LinearHead

    def scores(self, bags: Bags) -> Scores:
        """Return (P, C)."""
        return self.linear.logits(self._features(bags)).numpy()

    def logits(self, bags: Bags) -> Tensor:
        """Return (N, C)."""
        return torch.from_numpy(bags.highest(self.scores(bags)))

    def sampler(self, rate: float, samples: int, generator: torch.Generator) -> Callable[[Bags], Tensor]:
        """Draw dropout masks, and return a function that gives logits as (N, T, C).

        The mean weights choose each class's passage, so a sample costs the same for a text of any length.
        """
        linear = self.linear
        dense_kept, sparse_kept = (
            dropout_masks(len(weights), samples, rate, generator) / (1 - rate)
            for weights in (linear.dense, linear.sparse)
        )

        def sample(bags: Bags) -> Tensor:
            features = self._features(bags)
            best_NC, by_class = bags.best(linear.logits(features).numpy()), []
            for column, rows in enumerate(best_NC.T):
                dense, sparse = (
                    linear.dense[:, [column]] * dense_kept,
                    linear.sparse[:, [column]] * sparse_kept,
                )
                by_class.append(features.dense[rows] @ dense + sparse_product(features.sparse[rows], sparse))
            return torch.stack(by_class, 2) + linear.bias

        return sample

    def scaled(self, slopes_C: Tensor | float, intercepts_C: Tensor | float) -> "PassageHead":
        linear = self.linear
        bias = slopes_C * linear.bias + intercepts_C
        return replace(self, linear=LinearHead(slopes_C * linear.dense, slopes_C * linear.sparse, bias))

    def tensors(self) -> dict[str, Tensor]:
        """Return the tensors to save, by name."""
        own = {"columns": self.columns, "centre": self.centre, "ngrams": self.ngrams} | vars(self.linear)
        return {PREFIX + name: tensor for name, tensor in own.items()}

    @classmethod
    def taken_from(cls, tensors: dict[str, Tensor]) -> "PassageHead | None":
        """Remove the head's tensors from those of a saved model, and return the head if there is one."""
        own = {name.removeprefix(PREFIX): tensors.pop(name) for name in [*tensors] if name.startswith(PREFIX)}
        if not own:
            return None
        return cls(own.pop("columns"), own.pop("centre"), own.pop("ngrams"), LinearHead(**own))

    def _features(self, bags: Bags) -> Features:
        return Features(bags.vectors - self.centre, self._known_ngrams(bags.ngrams))

    @cached_property
    def _known_ngrams(self) -> Callable[[Rows], Rows]:
        return column_picker(self.ngrams.numpy())
