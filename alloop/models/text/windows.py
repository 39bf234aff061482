"""Splits a text into windows of a transformer's tokens, which do not overlap."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from tokenizers import Tokenizer

from alloop.errors import AlloopError
from alloop.models.cache.files import CachedFiles
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.readout import Readout
from alloop.models.text.tokens import lower_first

LONGEST_TOKEN = 40  # characters; a text is cut by this bound first, to avoid tokenising a whole book


@dataclass(frozen=True)
class Splitter:
    """Tokenises texts, and splits them into windows that each have the prompt and the special tokens."""

    tokenise: Callable[[str], list[int]]
    opening: list[int]  # the special tokens that the tokenizer puts before a text
    closing: list[int]
    longest: int  # the most tokens that the model reads at once
    prompt: str = ""
    prompt_tokens: Sequence[int] = ()  # special tokens are recognised in the prompt, unlike in a user's text

    def __call__(
        self, texts: Sequence[str], window: int, max_windows: int | None
    ) -> tuple[list[list[list[int]]], list[bool]]:
        """Return each text's windows of tokens, and whether the text was too long for any `max_windows`."""
        space = min(window, self.longest) - len(self.closing)
        if space <= len(self.opening) + len(self.prompt_tokens):
            raise AlloopError(
                f"The encoder's prompt and special tokens fill a window of {min(window, self.longest)}. "
                "Raise `window` in alloop.toml, or choose another `encoder`."
            )
        most = max_windows or sys.maxsize
        characters = LONGEST_TOKEN * (space - len(self.opening)) * most
        windows, cut = [], []
        for text in texts:
            opening, tokens = self._prompted(text[:characters])
            room = space - len(opening)
            cut.append(len(tokens) > room * most or len(text) > characters)
            # The windows have equal lengths, so that a short tail is not read without its context.
            length = min(len(tokens), room * most)
            parts = max(1, -(-length // room))
            borders = [part * (length // parts) + min(part, length % parts) for part in range(parts + 1)]
            stretches = (tokens[borders[part] : borders[part + 1]] for part in range(parts))
            windows.append([opening + stretch + self.closing or [0] for stretch in stretches])
        return windows, cut

    @property
    def before_text(self) -> int:
        """The number of tokens at the start of a window that count as the prompt."""
        return len(self.opening) + len(self.prompt_tokens) + max(0, len(self.closing) - 1)

    @cached_property
    def _prompt_as_text(self) -> list[int]:
        return self.tokenise(self.prompt)

    def _prompted(self, text: str) -> tuple[list[int], list[int]]:
        """Return the tokens that open each of the text's windows, and the text's own tokens."""
        tokens = self.tokenise(self.prompt + text)
        if not self.prompt:
            return self.opening, tokens
        # The prompt and the text are tokenised together, since a prompt's last space often joins the text's
        # first word.
        pairs = zip(tokens, self._prompt_as_text, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        joined = len(self._prompt_as_text) - shared
        return [*self.opening, *self.prompt_tokens[: len(self.prompt_tokens) - joined]], tokens[shared:]


def load_splitter(pretrained: Pretrained, files: CachedFiles, readout: Readout) -> Splitter:
    """Load a transformer's splitter. A tokenizer that does not fit the transformer is refused.

    A fast tokenizer is cached once it has passed that check, since importing transformers takes longer than
    encoding a small batch.
    """
    content = files.read(name := f"{pretrained.revision}.tokenizer")
    stored = json.loads(content) if content else _described(pretrained)
    if stored["tokenizer"]:
        if not content:
            files.write(name, json.dumps(stored).encode())
        tokenise, prompt_tokens = _fast(Tokenizer.from_str(stored["tokenizer"]), readout)
    else:
        tokenise, prompt_tokens = _slow(pretrained.tokenizer, readout)
    longest = min(stored["longest"], readout.longest or stored["longest"])
    return Splitter(tokenise, stored["opening"], stored["closing"], longest, readout.prompt, prompt_tokens)


def longest_window(tokenizer: Any, config: Any) -> int:
    """Return the most tokens that a model can read at once."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    limits = [tokenizer.model_max_length, positions - 2]  # RoBERTa reserves two positions
    return int(min([2**31 - 2, *(limit for limit in limits if limit > 0)]))  # XLNet's -1 means no limit


def _described(pretrained: Pretrained) -> dict[str, Any]:
    """Return the special tokens around a text, the longest window, and the tokenizer if it is a fast one."""
    tokenizer = pretrained.tokenizer
    probe = tokenizer("a", return_special_tokens_mask=True)
    text = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
    return {
        "opening": probe["input_ids"][: text[0]],
        "closing": probe["input_ids"][text[-1] + 1 :],
        "longest": longest_window(tokenizer, pretrained.config),
        "tokenizer": tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else None,
    }


def _fast(tokenizer: Tokenizer, readout: Readout) -> tuple[Callable[[str], list[int]], list[int]]:
    """Return a function that tokenises a user's text, and the tokens of the prompt."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if readout.lower_case:
        lower_first(tokenizer)

    def tokenise(text: str) -> list[int]:
        # A batch of one lets the encoder's threads run meanwhile, and takes no more cores itself.
        tokens: list[int] = tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return tokens

    prompt_tokens = tokenise(readout.prompt)
    tokenizer.encode_special_tokens = True  # a user's `[SEP]` or `</s>` is text like any other
    return tokenise, prompt_tokens


def _slow(tokenizer: Any, readout: Readout) -> tuple[Callable[[str], list[int]], list[int]]:
    """Return the same as `_fast`, for a tokenizer that is written in Python."""

    def tokenise(text: str, as_text: bool = True) -> list[int]:
        cased = text.lower() if readout.lower_case else text
        return list(tokenizer.encode(cased, add_special_tokens=False, split_special_tokens=as_text))

    return tokenise, tokenise(readout.prompt, as_text=False)
