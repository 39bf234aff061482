"""Frozen features for a pair of texts, which describe each text and how the two relate."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch
from torch.nn.functional import normalize

from alloop.frames import Content
from alloop.models.cache.layout import Cache
from alloop.models.encoders.frozen import Encoded, FrozenEncoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.text.ngrams import BUCKETS, TOKEN, Rows

SECOND = "text_pair"  # the column of the second text
BETWEEN = "\n\u241e\n"  # joins a pair into one text, which a network that trains reads whole
WAVES = (1.0, 2.0, 4.0)  # frequencies that embed a similarity, so that close values have close vectors
# The vector's shares for the texts, their product and difference, and their similarity.
WEIGHTS = (0.2, 0.3, 0.5)


def texts_of(items: Content) -> "pd.Series[str]":
    """Return each item as one text. The two texts of a pair are joined by `BETWEEN`."""
    if SECOND not in items:
        return items["text"]
    return items["text"].str.replace(BETWEEN, "\n") + BETWEEN + items[SECOND]


class PairEncoder(FrozenEncoder):
    """Encodes each text of a pair alone, so that a text is encoded once however many pairs it is in."""

    def count_ngrams(self, texts: Sequence[str]) -> Rows:
        """Count an n-gram in one column if both texts have it, and in others if only one text has it."""
        first, second = map(super().count_ngrams, _sides(texts))
        shared = first.minimum(second)
        one, other = (Rows(each - each.multiply(shared > 0)) for each in (first, second))
        counts = Rows(shared + _moved(one, 1) + _moved(other, 2))
        counts.eliminate_zeros()
        counts.sort_indices()
        return counts

    def encode(self, texts: Sequence[str]) -> Encoded:
        sides, views = _sides(texts), []
        own, relation, closeness = (weight**0.5 for weight in WEIGHTS)
        measures = [torch.tensor(list(map(_overlaps, *map(self._within_limit, sides))))]
        if self.transformer:
            first, second = map(self.transformer.encode, sides)
            views.append(own * normalize(torch.hstack([first, second])))
            views.append(
                relation * normalize(torch.hstack([normalize(first * second), (first - second).abs()]))
            )
            measures.append((first * second).sum(1, keepdim=True).expand(-1, 3))
        angles = (torch.hstack(measures)[..., None] * torch.tensor(WAVES)).flatten(1)
        views.append(closeness * normalize(torch.hstack([angles.cos(), angles.sin()])))
        return Encoded(torch.hstack(views), self.count_ngrams(texts) if self.spec.ngrams else None)


def open_frozen(spec: EncoderSpec, project: Path, cache: Cache) -> FrozenEncoder:
    return (PairEncoder if spec.paired else FrozenEncoder)(spec, project, cache)


def _sides(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    split = [text.partition(BETWEEN) for text in texts]
    return [each[0] for each in split], [each[2] for each in split]


def _moved(counts: Rows, turn: int) -> Rows:
    """Shift the counts to other buckets of the same kind, which is words or character n-grams."""
    columns = counts.indices - counts.indices % BUCKETS + (counts.indices + turn * (BUCKETS // 3)) % BUCKETS
    return Rows((counts.data, columns, counts.indptr), shape=counts.shape)


def _overlaps(first: str, second: str) -> tuple[float, float]:
    """Return the share of each text's words that the other text has.

    Words are weighted by their length, since short words carry little meaning.
    """
    one, other = ({*TOKEN.findall(text.casefold())} for text in (first, second))
    shared, *sizes = (sum(map(len, words)) for words in (one & other, one, other))
    return shared / max(1, sizes[0]), shared / max(1, sizes[1])
