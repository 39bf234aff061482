"""A text as windows of a transformer's tokens."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, TypedDict

from tokenizers import Tokenizer

from alloop.errors import AlloopError
from alloop.models.cache.files import CachedFiles
from alloop.models.encoders.hub import Pretrained
from alloop.models.encoders.readout import Readout
from alloop.models.text.tokens import lower_first

LONGEST_TOKEN = 40  # characters: tokenising the rest of a book would be wasted


class _Layout(TypedDict):
    opening: list[int]
    closing: list[int]
    longest: int


@dataclass(frozen=True)
class Splitter:
    tokenise: Callable[[str], list[int]]
    opening: list[int]  # what the tokenizer puts before one text
    closing: list[int]
    longest: int  # the most tokens that the model reads at once
    prompt: str = ""
    prompt_tokens: Sequence[int] = ()  # in which, unlike in a user's text, special tokens count

    def __call__(
        self, texts: Sequence[str], window: int, max_windows: int
    ) -> tuple[list[list[list[int]]], list[bool]]:
        """Each text's windows of tokens, and whether it had more than they hold."""
        space = min(window, self.longest) - len(self.closing)
        if space <= len(self.opening) + len(self.prompt_tokens):
            raise AlloopError(
                f"The encoder's prompt and special tokens fill a window of {min(window, self.longest)}. "
                "Raise `window` in alloop.toml, or choose another `encoder`."
            )
        characters = LONGEST_TOKEN * (space - len(self.opening)) * max_windows
        windows, cut = [], []
        for text in texts:
            opening, tokens = self._prompted(text[:characters])
            room = space - len(opening)
            cut.append(len(tokens) > room * max_windows or len(text) > characters)
            # Windows of equal length, so that a short tail is not read without its context.
            length = min(len(tokens), room * max_windows)
            parts = max(1, -(-length // room))
            borders = [part * (length // parts) + min(part, length % parts) for part in range(parts + 1)]
            stretches = (tokens[borders[part] : borders[part + 1]] for part in range(parts))
            windows.append([opening + stretch + self.closing or [0] for stretch in stretches])
        return windows, cut

    @property
    def before_text(self) -> int:
        """How many of a window's first tokens count as the prompt."""
        return len(self.opening) + len(self.prompt_tokens) + max(0, len(self.closing) - 1)

    @cached_property
    def _prompt_as_text(self) -> list[int]:
        return self.tokenise(self.prompt)

    def _prompted(self, text: str) -> tuple[list[int], list[int]]:
        """What opens each of the text's windows, and the text's own tokens."""
        tokens = self.tokenise(self.prompt + text)
        if not self.prompt:
            return self.opening, tokens
        # They are tokenised together, since a prompt's last space often joins the text's first word.
        pairs = zip(tokens, self._prompt_as_text, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        joined = len(self._prompt_as_text) - shared
        return [*self.opening, *self.prompt_tokens[: len(self.prompt_tokens) - joined]], tokens[shared:]


def load_splitter(pretrained: Pretrained, files: CachedFiles, readout: Readout) -> Splitter:
    """The tokenizer is kept in the cache, since importing transformers takes longer than many a batch."""
    name = f"{pretrained.revision}.tokenizer"
    if content := files.read(name):
        stored = json.loads(content)
        return _fast_splitter(Tokenizer.from_str(stored.pop("tokenizer")), stored, readout)
    tokenizer = pretrained.tokenizer
    probe = tokenizer("a", return_special_tokens_mask=True)
    text = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
    layout = _Layout(
        opening=probe["input_ids"][: text[0]],
        closing=probe["input_ids"][text[-1] + 1 :],
        longest=longest_window(tokenizer, pretrained.config),
    )
    if tokenizer.is_fast:
        described = tokenizer.backend_tokenizer.to_str()
        files.write(name, json.dumps({**layout, "tokenizer": described}).encode())
        return _fast_splitter(Tokenizer.from_str(described), layout, readout)

    def tokenise(text: str, as_text: bool = True) -> list[int]:
        cased = text.lower() if readout.lower_case else text
        return list(tokenizer.encode(cased, add_special_tokens=False, split_special_tokens=as_text))

    return _splitter(tokenise, layout, readout, tokenise(readout.prompt, as_text=False))


def longest_window(tokenizer: Any, config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", None) or 0
    limits = [tokenizer.model_max_length, positions - 2]  # RoBERTa reserves two
    return int(min([2**31 - 2, *(limit for limit in limits if limit > 0)]))  # XLNet's -1 means no limit


def _fast_splitter(tokenizer: Tokenizer, layout: _Layout, readout: Readout) -> Splitter:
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
    return _splitter(tokenise, layout, readout, prompt_tokens)


def _splitter(
    tokenise: Callable[[str], list[int]], layout: _Layout, readout: Readout, prompt_tokens: list[int]
) -> Splitter:
    longest = min(layout["longest"], readout.longest or layout["longest"])
    return Splitter(tokenise, layout["opening"], layout["closing"], longest, readout.prompt, prompt_tokens)
