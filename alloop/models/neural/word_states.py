"""Reads a text as words, each with its spelling and the mean of a transformer's states over its tokens."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import regex
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from alloop.models.batching import Sequences, length_batches, runs
from alloop.models.cache.layout import Cache
from alloop.models.device import current_device
from alloop.models.encoders.layers import SplitEncoder
from alloop.models.encoders.opening import Encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.memo import STATES_BYTES, Memo
from alloop.models.text.ngrams import TOKEN
from alloop.models.text.passages import GROUP_TOKENS, Cutter, Layout, Passage
from alloop.models.text.tokens import load_tokenizer, subwords
from alloop.progress import progress

SPELLING_BUCKETS = 2**14
READ_AT_ONCE = 4096  # words
CHARACTERS_IN_MEMORY = 4_000_000  # as `Words`, a text takes about 30 bytes for each character
_SHAPES = [
    (regex.compile(pattern), mark) for pattern, mark in [(r"\p{Lu}", "A"), (r"\p{Ll}", "a"), (r"\d", "0")]
]


@dataclass(eq=False)
class Words:
    text: str
    spans: NDArray[np.int64]  # (words, 2), in characters. A blank text has one empty word
    spelling: Tensor  # (words, features), hashed
    passage: Passage | None
    states: Tensor | None = None  # set if the encoder is frozen and the text is remembered

    def __len__(self) -> int:
        return len(self.spans)


class WordReader(Encoder):
    """Turns texts into `Words`, and those into states. With no transformer, a word has only its spelling."""

    def __init__(self, spec: EncoderSpec, project: Path, cache: Cache) -> None:
        self.encoder = encoder = SplitEncoder(spec, project, cache) if spec.pretrained else None
        super().__init__(encoder.spec if encoder else spec)
        self._cutter, self.width = None, 0
        self._memo = Memo[str, Words](STATES_BYTES, {})
        if encoder:
            tokenizer, ends = load_tokenizer(encoder.pretrained, spec.readout.lower_case), encoder.splitter
            layout, size = Layout(ends.opening, [], ends.closing), min(spec.window, ends.longest)
            self._cutter, self.width = Cutter(subwords(tokenizer), layout, size), encoder.width

    def read(self, text: str) -> Words:
        if known := self._memo.known.get(text):
            return known
        spans = [word.span() for word in TOKEN.finditer(text)] or [(0, 0)]
        spelling = torch.tensor([_spelling(text[start:end]) for start, end in spans])
        return Words(
            text, np.array(spans), spelling, self._cutter.passage("", text) if self._cutter else None
        )

    def remember(self, texts: list[str]) -> list[Words]:
        """Read training texts, and keep them in memory with their frozen states while there is room."""
        every = list(map(self.read, texts))
        frozen = self.encoder is not None and self.encoder.depth == self.encoder.layers
        new = [words for words in every if words.text not in self._memo.known]
        with progress("Encoding", len(new)) as advance:
            for rows in length_batches(list(map(len, new)), GROUP_TOKENS):
                batch = [new[row] for row in rows]
                sizes = list(map(len, batch))
                self._memo.keep({words.text: words for words in batch}, (2 * self.width + 200) * sum(sizes))
                if self._memo.is_full:
                    break
                if frozen:
                    for words, own in zip(batch, self.states(batch, None).half().split(sizes), strict=True):
                        words.states = own
                advance(len(batch))
        return every

    @torch.no_grad()
    def each(self, texts: list[str], work: Callable[[list[Words]], Sequence[Any]]) -> list[Any]:
        """Return the result of `work` for each text, calling it on batches of similar length."""
        results = dict[int, Any]()
        for run in runs(map(len, texts), CHARACTERS_IN_MEMORY):
            some = list(map(self.read, texts[run]))
            for batch in length_batches(list(map(len, some)), READ_AT_ONCE):
                done = work([some[row] for row in batch])
                results.update(zip((run.start + row for row in batch), done, strict=True))
        return [results[row] for row in range(len(texts))]

    def states(self, texts: Sequence[Words], top: nn.Module | None) -> Tensor:
        """Return (words, width) for all the texts in turn. `top` is the part of the encoder that trains."""
        if self.encoder is None:
            return torch.empty(sum(map(len, texts)), 0, device=current_device())
        unread = [words.passage for words in texts if words.states is None and words.passage is not None]
        windows = [window for passage in unread for window in passage.windows]
        sequences = Sequences.of([each.tokens for each in windows], [each.source for each in windows])
        found = iter(self.encoder.states(top, sequences) if windows else [])
        states = [_by_word(words, found) if words.states is None else words.states for words in texts]
        # Frozen states are rounded as they are in memory, so that results do not depend on what was
        # remembered.
        return torch.cat([each if top else each.half() for each in states]).float()


def _by_word(words: Words, by_window: Iterator[Tensor]) -> Tensor:
    """Average the token states of a text's windows over each word."""
    assert words.passage is not None
    tokens = torch.cat([next(by_window)[window.positions[1:]] for window in words.passage.windows]).float()
    offsets = words.passage.offsets
    first = offsets[:, 1].searchsorted(words.spans[:, 0], "right")
    end = offsets[:, 0].searchsorted(words.spans[:, 1])
    sizes = (end - first).clip(0)
    starts = sizes.cumsum() - sizes
    rows = np.arange(sizes.sum()) + np.repeat(first - starts, sizes)
    return embedding_bag(
        torch.from_numpy(rows).to(tokens.device), tokens, torch.from_numpy(starts).to(tokens.device)
    )


@lru_cache(2**16)
def _spelling(word: str) -> list[int]:
    """Hash a word's shape, such as `Aaa00`, and its lower-case form with its prefixes and suffixes."""
    shape, lower = word, word.casefold()
    for pattern, mark in _SHAPES:
        shape = pattern.sub(mark, shape)
    shape = re.sub(r"(.)\1\1+", r"\1\1", shape)
    parts = [shape, lower, lower[:3], lower[:5], lower[-2:], lower[-3:], lower[-4:]]
    return [crc32(f"{place}{part}".encode()) % SPELLING_BUCKETS for place, part in enumerate(parts)]
