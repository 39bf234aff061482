"""Cuts a text, with any question about it, into overlapping windows that together hold every token."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alloop.models.cache.layout import source_of
from alloop.models.text.tokens import Tokenise
from alloop.notes.training import TrainingNote

OVERLAP = 0.25  # as a share of a window
QUESTION_SHARE = 0.4  # the largest share of a window that the question may take
SHORT_CONTEXT = 4000  # characters
GROUP_TOKENS = 8192  # tokens that are read at once, few enough that whole papers fit in memory


@dataclass(frozen=True)
class Layout:
    """The special tokens before, between and after the question and the context."""

    opening: list[int]
    middle: list[int]
    closing: list[int]
    context_type: int = 0  # the segment id of the context, where the model has any

    @classmethod
    def of(cls, tokenizer: Any) -> "Layout":
        probe = tokenizer("a", "b", return_token_type_ids=True)
        ids, owners = probe["input_ids"], probe.sequence_ids()
        first, second = ([at for at, owner in enumerate(owners) if owner == part] for part in (0, 1))
        typed = "token_type_ids" in tokenizer.model_input_names
        return cls(
            ids[: first[0]],
            ids[first[-1] + 1 : second[0]],
            ids[second[-1] + 1 :],
            probe["token_type_ids"][second[0]] if typed else 0,
        )


@dataclass(frozen=True, eq=False)
class Window:
    """The tokens that an encoder reads at once. The first token represents "no answer".

    Windows overlap, so each token of the context is owned by the one window that has most text around it.
    """

    tokens: list[int]
    context_start: int
    positions: NDArray[np.int64]  # positions in `tokens`: 0, and then those of the tokens that it owns
    offsets: NDArray[np.int64]  # (owned tokens, 2): their character offsets in the context
    source: str  # names the item in the token cache


@dataclass(frozen=True, eq=False)
class Passage:
    """The windows of one item."""

    windows: list[Window]

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """(tokens, 2): the character offsets of the tokens at which an answer can start or end."""
        return np.concatenate([window.offsets for window in self.windows])

    @property
    def rows(self) -> int:
        """The number of rows of features: one for each owned token, and one for each window's "no answer"."""
        return len(self.offsets) + len(self.windows)

    @property
    def question(self) -> list[int]:
        """The question's tokens, with the special tokens around them."""
        return self.windows[0].tokens[: self.windows[0].context_start]

    def __len__(self) -> int:
        return sum(len(window.tokens) for window in self.windows)


class Cutter:
    """Cuts items into windows of up to `size` tokens."""

    def __init__(self, tokenise: Tokenise, layout: Layout, size: int) -> None:
        self._tokenise, self.layout, self.size = tokenise, layout, size
        self.longest_question = int(QUESTION_SHARE * size)
        # These are cached because questions and contexts repeat, and each fit of a curve reads the same
        # items.
        self._question = lru_cache(1024)(lambda question: tokenise(" ".join(question.split())).ids)
        self._context = lru_cache(1024)(self._read_context)
        self._short_passages = lru_cache(4096)(self._passages)

    def passage(self, question: str, context: str) -> Passage:
        return self._cut((question,), context, (question, context))[0]

    def passages(self, questions: tuple[str, ...], context: str) -> list[Passage]:
        """Cut an item that is a text alone once for each question, so that all have the same windows."""
        return self._cut(questions, context, (context,))

    def _cut(self, questions: tuple[str, ...], context: str, item: tuple[str, ...]) -> list[Passage]:
        too_long = (each for each in questions if len(self._question(each)) > self.longest_question)
        TrainingNote.QUESTIONS_CUT.tally(too_long)
        # Long passages are not cached, since thousands of questions on whole papers would take gigabytes.
        cut = self._short_passages if len(context) <= SHORT_CONTEXT else self._passages
        return cut(questions, context, item)

    def _read_context(self, context: str) -> tuple[list[int], NDArray[np.int64], NDArray[np.bool_]]:
        tokens = self._tokenise(context)
        visible = [bool(context[start:end].strip()) for start, end in tokens.offsets.tolist()]
        return tokens.ids, tokens.offsets, np.array(visible, bool)

    def _passages(self, questions: tuple[str, ...], context: str, item: tuple[str, ...]) -> list[Passage]:
        layout, source = self.layout, source_of(*item)
        asked = [
            layout.opening + self._question(q)[: self.longest_question] + layout.middle for q in questions
        ]
        ids, offsets, visible = self._context(context)
        room = self.size - max(map(len, asked)) - len(layout.closing)
        passages = [Passage([]) for _ in questions]
        for start, end, first, last in spread(len(ids), room, min(int(OVERLAP * self.size), room // 2)):
            owned = first + np.flatnonzero(visible[first:last])
            for before, passage in zip(asked, passages, strict=True):
                positions = np.concatenate([[0], owned - start + len(before)])
                tokens = before + ids[start:end] + layout.closing
                passage.windows.append(Window(tokens, len(before), positions, offsets[owned], source))
        return passages


def spread(length: int, room: int, overlap: int) -> list[tuple[int, int, int, int]]:
    """Cover `length` tokens with the fewest windows, all of similar size.

    Each window is given as the start and end of the tokens that it reads, and then of the tokens that it
    owns.
    """
    if length <= room:
        return [(0, length, 0, length)]
    count = -(-(length - overlap) // (room - overlap))
    starts = [index * (length - overlap) // count for index in range(count + 1)]
    borders = [0, *(start + overlap // 2 for start in starts[1:-1]), length]
    return [(starts[at], starts[at + 1] + overlap, borders[at], borders[at + 1]) for at in range(count)]
