"""The part of a model that predicts from passages, which is a passage head with its encoder.

N counts texts, C the classes that rest on a passage, and T samples.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from alloop.hashing import derive_seed
from alloop.models.device import seeded
from alloop.models.encoders.frozen import FrozenEncoder
from alloop.models.passages.cutting import Span
from alloop.models.passages.head import PassageHead


@dataclass(frozen=True)
class PassageModel:
    encoder: FrozenEncoder
    head: PassageHead

    def logits(self, texts: list[str]) -> Tensor:
        """Return (N, C), on the CPU."""
        parts = map(self.head.logits, self.encoder.passages_in_parts(texts))
        return torch.cat([torch.empty(0, len(self.head.columns)), *parts])

    def sampler(self, rate: float, samples: int, seed: int) -> Callable[[list[str]], Tensor]:
        """Return a function that gives logits as (N, T, C), under the same dropout masks for all texts."""
        sample = self.head.sampler(rate, samples, seeded(derive_seed(seed, "passages")))
        return lambda texts: torch.cat([*map(sample, self.encoder.passages_in_parts(texts))])

    def deciding(
        self, texts: list[str], classes: Sequence[str], wanted: Sequence[Collection[str]]
    ) -> list[list[Span]]:
        """Return each text's best passage for each of its `wanted` classes that rests on one, in order.

        `classes` has the id of each of the model's columns. After a merge, several columns have one id.
        """
        own = np.array(classes, object)[self.head.columns.numpy()]
        rows = [row for row, each in enumerate(wanted) if not {*own}.isdisjoint(each)]
        found, remaining = [list[Span]() for _ in texts], iter(rows)
        for bags in self.encoder.passages_in_parts([texts[row] for row in rows]):
            for scores, row in zip(
                np.split(self.head.scores(bags), bags.edges[1:-1]), remaining, strict=False
            ):
                best = {scores[:, own == each].max(1).argmax() for each in wanted[row] if each in own}
                spans = self.encoder.passage_spans(texts[row])
                found[row] = _merged([spans[place] for place in sorted(best)])
        return found


def _merged(spans: list[Span]) -> list[Span]:
    """Join the passages that overlap, as the parts of a long sentence do."""
    merged: list[Span] = []
    for start, end in spans:
        merged.append((merged.pop()[0] if merged and start < merged[-1][1] else start, end))
    return merged
