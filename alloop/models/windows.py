"""A text as windows of a transformer's tokens."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from alloop.models.checked import ENCODERS, read_checked, write_checked
from alloop.models.hub import Pretrained

LONGEST_TOKEN = 40  # characters: tokenising the rest of a book would be wasted


@dataclass(frozen=True)
class Splitter:
    tokenise: Callable[[str], list[int]]
    opening: list[int]  # what the tokenizer puts before one text
    closing: list[int]
    longest: int  # the most tokens that the model reads at once

    def __call__(
        self, texts: Sequence[str], window: int, max_windows: int
    ) -> tuple[list[list[list[int]]], list[bool]]:
        """Each text's windows of tokens, and whether it had more than they hold."""
        room = min(window, self.longest) - len(self.opening) - len(self.closing)
        limit = room * max_windows
        windows, cut = [], []
        for text in texts:
            tokens = self.tokenise(text[: LONGEST_TOKEN * limit])
            cut.append(len(tokens) > limit or len(text) > LONGEST_TOKEN * limit)
            # Windows of equal length, so that a short tail is not read without its context.
            length = min(len(tokens), limit)
            parts = max(1, -(-length // room))
            borders = [part * (length // parts) + min(part, length % parts) for part in range(parts + 1)]
            stretches = (tokens[borders[part] : borders[part + 1]] for part in range(parts))
            windows.append([self.opening + stretch + self.closing or [0] for stretch in stretches])
        return windows, cut


def load_splitter(pretrained: Pretrained, cache: Path) -> Splitter:
    """The tokenizer is kept in the cache, since importing transformers takes longer than many a batch."""
    path = cache / ENCODERS / f"{pretrained.revision}.tokenizer"
    if stored := read_checked(path):
        return _from_stored(**json.loads(stored))
    tokenizer = pretrained.load("AutoTokenizer")
    probe = tokenizer("a", return_special_tokens_mask=True)
    text = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
    layout = {
        "opening": probe["input_ids"][: text[0]],
        "closing": probe["input_ids"][text[-1] + 1 :],
        "longest": longest_window(tokenizer, pretrained.load("AutoConfig")),
    }
    if not tokenizer.is_fast:
        return Splitter(
            lambda text: tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True), **layout
        )
    layout["tokenizer"] = tokenizer.backend_tokenizer.to_str()
    write_checked(path, json.dumps(layout).encode())
    return _from_stored(**layout)


def _from_stored(tokenizer: str, opening: list[int], closing: list[int], longest: int) -> Splitter:
    loaded = Tokenizer.from_str(tokenizer)
    loaded.no_padding()
    loaded.no_truncation()
    loaded.encode_special_tokens = True  # a user's `[SEP]` or `</s>` is text like any other

    def tokenise(text: str) -> list[int]:
        # A batch of one lets the encoder's threads run meanwhile, and takes no more cores itself.
        tokens: list[int] = loaded.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return tokens

    return Splitter(tokenise, opening, closing, longest)


def longest_window(tokenizer: Any, config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", None) or 2**31
    return int(min(tokenizer.model_max_length, positions - 2))  # RoBERTa reserves two
