"""Texts as tokens that know their place in the text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alloop.errors import AlloopError
from alloop.models.hub import Pretrained


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    offsets: NDArray[np.int64]  # (tokens, 2): each one's first character, and the one after its last

    @classmethod
    def of(cls, ids: list[int], offsets: list[tuple[int, int]]) -> "Tokens":
        return cls(ids, np.array(offsets, np.int64).reshape(-1, 2))


Tokenise = Callable[[str], Tokens]


def load_tokenizer(pretrained: Pretrained) -> Any:
    tokenizer = pretrained.load("AutoTokenizer")
    if not tokenizer.is_fast:
        raise AlloopError(
            f"The tokenizer of {pretrained.name!r} cannot say where in the text a token is. "
            "Choose a model that comes with a tokenizer.json."
        )
    return tokenizer


def subwords(tokenizer: Any) -> Tokenise:
    def tokenise(text: str) -> Tokens:
        # A user's `[SEP]` or `</s>` is text like any other.
        encoded = tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,
            truncation=False,
            return_offsets_mapping=True,
        )
        return Tokens.of(encoded["input_ids"], encoded["offset_mapping"])

    return tokenise
