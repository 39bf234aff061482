"""Finds items of one template, which differ only in numbers such as ids, dates and amounts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Content
from alloop.hashing import digest

FEWEST_ITEMS = 5  # a template needs this many items, since a few items of any large pool match by chance
CODE_SHARE = 1 / 3  # a word with this share of digits is masked as an id, as `7f3a9c21` is

_WORD_WITH_DIGIT = re.compile(r"(?<![a-z-])[a-z-]*+\d[a-z\d-]*")
_NUMBER = re.compile(r"\d+(?:[.,:/ -]\d+)*")


def template(text: str) -> str:
    """Return the text with its numbers and ids masked."""
    masked = _NUMBER.sub("0", _WORD_WITH_DIGIT.sub(_as_number, " ".join(text.casefold().split())))
    return masked if any(map(str.isalpha, masked)) else text  # a text of numbers alone keeps them


def first_of_template(items: Content, columns: Sequence[str]) -> NDArray[np.int64]:
    """Return the position of the first item of each item's template, or its own if it has no template."""
    found = pd.DataFrame({"template": _templates(items, columns), "passage": items[columns[-1]].to_numpy()})
    # Questions on one passage have different answers, even where they differ only in a year.
    found["question"] = found.groupby(["template", "passage"], sort=False).cumcount()
    groups = found.groupby(["template", "question"], sort=False).ngroup().to_numpy()
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    return np.where(sizes[groups] >= FEWEST_ITEMS, first[groups], np.arange(len(items)))


@dataclass(frozen=True)
class RepeatedTemplates:
    """The templates of which a shortlist already has too many items."""

    columns: Sequence[str]
    templates: frozenset[str]

    @classmethod
    def of(cls, items: Content, columns: Sequence[str], earlier: Self | None) -> Self:
        return cls(columns, frozenset(_templates(items, columns)).union(earlier.templates if earlier else ()))

    def match(self, items: Content) -> list[bool]:
        """Return whether each item is of one of these templates."""
        return [each in self.templates for each in _templates(items, self.columns)]


def _templates(items: Content, columns: Sequence[str]) -> list[str]:
    parts = []
    for name in columns:
        codes, texts = pd.factorize(items[name])  # many questions share a passage, which may be a whole paper
        parts.append(np.array([digest(template(text)) for text in texts], object)[codes])
    return list(map("".join, zip(*parts, strict=True)))


def _as_number(word: re.Match[str]) -> str:
    return "0" if sum(map(str.isdigit, word[0])) >= CODE_SHARE * len(word[0]) else word[0]
