"""Groups token sequences into batches that need little padding, or none."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch


@dataclass(frozen=True)
class Sequences:
    """Token sequences for a transformer to read."""

    tokens: Sequence[list[int]]
    types: Sequence[list[int]]  # the segment ids, which are all 0 for a model that has none
    sources: Sequence[str] = ()  # the `source_of` each sequence's item, which names it in the token cache

    @classmethod
    def of(cls, tokens: Sequence[list[int]], sources: Sequence[str] = ()) -> "Sequences":
        return cls(tokens, [[0] * len(each) for each in tokens], sources)

    @property
    def lengths(self) -> list[int]:
        return [len(each) for each in self.tokens]

    def take(self, rows: Sequence[int]) -> "Sequences":
        sources = [self.sources[row] for row in rows] if self.sources else []
        return Sequences([self.tokens[row] for row in rows], [self.types[row] for row in rows], sources)


def length_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Yield the indices of batches of similar length, longest first. Each fits the budget once padded."""
    order = _longest_first(lengths)
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def unpadded_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Yield the indices of batches of equal length, longest first. Each fits the budget of tokens."""
    for length, group in groupby(_longest_first(lengths), lengths.__getitem__):
        alike, size = list(group), max(1, budget // max(1, length))
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def runs(sizes: Iterable[int], budget: int, most: int = sys.maxsize) -> Iterator[slice]:
    """Cut a sequence into runs of up to `most` things, which fit the budget unless one alone is larger."""
    start = end = used = 0
    for size in sizes:
        if end > start and (used + size > budget or end - start == most):
            yield slice(start, end)
            start, used = end, 0
        end, used = end + 1, used + size
    if end > start:
        yield slice(start, end)


def _longest_first(lengths: Sequence[int]) -> list[int]:
    return sorted(range(len(lengths)), key=lambda index: -lengths[index])


def padded(sequences: Sequence[Sequence[int]], filler: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the padded tokens and their attention mask, both as (sequences, longest length)."""
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    tokens = torch.full(mask.shape, filler)
    tokens[mask] = torch.tensor([token for sequence in sequences for token in sequence], dtype=torch.long)
    return tokens, mask.long()
