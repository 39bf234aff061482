"""Items of one template: they differ only in numbers, such as ids, dates and amounts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Content
from alloop.hashing import digest

FEWEST_ITEMS = 5  # of a template: any large pool has a few that match by chance, and they flood nothing
CODE_SHARE = 1 / 3  # of a word's characters: with this many digits it is all an id, as in `7f3a9c21`

_WORD_WITH_DIGIT = re.compile(r"(?<![a-z-])[a-z-]*+\d[a-z\d-]*")
_NUMBER = re.compile(r"\d+(?:[.,:/ -]\d+)*")


def template(text: str) -> str:
    masked = _NUMBER.sub("0", _WORD_WITH_DIGIT.sub(_as_number, " ".join(text.casefold().split())))
    return masked if any(map(str.isalpha, masked)) else text  # where numbers are all it says, they count


def first_of_template(items: Content, columns: Sequence[str]) -> NDArray[np.int64]:
    """For each item, the place of the first one of its template, or its own if it is of none."""
    found = pd.DataFrame({"template": _templates(items, columns), "passage": items[columns[-1]].to_numpy()})
    # Questions on one passage have answers of their own, even where only a year tells them apart.
    found["question"] = found.groupby(["template", "passage"], sort=False).cumcount()
    groups = found.groupby(["template", "question"], sort=False).ngroup().to_numpy()
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    return np.where(sizes[groups] >= FEWEST_ITEMS, first[groups], np.arange(len(items)))


@dataclass(frozen=True)
class RepeatedTemplates:
    """Templates that a shortlist already has too many items of."""

    columns: Sequence[str]
    templates: frozenset[str]

    @classmethod
    def of(cls, items: Content, columns: Sequence[str], earlier: Self | None) -> Self:
        return cls(columns, frozenset(_templates(items, columns)).union(earlier.templates if earlier else ()))

    def match(self, items: Content) -> list[bool]:
        return [each in self.templates for each in _templates(items, self.columns)]


def _templates(items: Content, columns: Sequence[str]) -> list[str]:
    parts = []
    for name in columns:
        codes, texts = pd.factorize(items[name])  # many questions share a passage, which may be a whole paper
        parts.append(np.array([digest(template(text)) for text in texts], object)[codes])
    return list(map("".join, zip(*parts, strict=True)))


def _as_number(word: re.Match[str]) -> str:
    return "0" if sum(map(str.isdigit, word[0])) >= CODE_SHARE * len(word[0]) else word[0]
