"""Tokenises a text, and records where in the text each token is."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers

from alloop.errors import AlloopError
from alloop.models.encoders.hub import Pretrained


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    offsets: NDArray[np.int64]  # (tokens, 2): each token's first character, and the one after its last

    @classmethod
    def of(cls, ids: list[int], offsets: list[tuple[int, int]]) -> "Tokens":
        return cls(ids, np.array(offsets, np.int64).reshape(-1, 2))


Tokenise = Callable[[str], Tokens]


def load_tokenizer(pretrained: Pretrained, lower_case: bool = False) -> Any:
    """Load a tokenizer that gives character offsets, and refuse any other."""
    tokenizer = pretrained.tokenizer
    if not tokenizer.is_fast:
        raise AlloopError(
            f"The tokenizer of {pretrained.name!r} cannot say where in the text a token is. "
            "Choose a model that comes with a tokenizer.json."
        )
    # The tokenizer is copied, since the int8 conversion that all readouts share uses the original.
    if lower_case:
        tokenizer = deepcopy(tokenizer)
        lower_first(tokenizer.backend_tokenizer)
    return tokenizer


def lower_first(tokenizer: Tokenizer) -> None:
    """Make the tokenizer lower-case its input. Changing the text would break offsets and special tokens."""
    own = [] if tokenizer.normalizer is None else [tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])


def subwords(tokenizer: Any) -> Tokenise:
    """Return a function that tokenises a whole text, and adds no special tokens."""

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
