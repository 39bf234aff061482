"""Cuts a text into windows once for each question, and converts between its spans and its tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from alloop.files.offsets import Span, occurrences, whole_characters, without_overlaps
from alloop.models.text.ngrams import TOKEN
from alloop.models.text.passages import Passage
from alloop.tasks.questions.cells import wordings
from alloop.tasks.questions.learner.span_sets import Answer, Tokens

TRAINING_WINDOWS, FEWEST_OTHERS = 4, 2


@dataclass(frozen=True, eq=False)
class Text:
    """A text with a passage for each question. All the passages have the same tokens in the same windows."""

    words: str
    passages: Sequence[Passage]
    # For each window, how many of the text's windows it stands for. Empty if none has been left out.
    stands_for: Sequence[float] = ()

    def __len__(self) -> int:
        return sum(map(len, self.passages))

    @property
    def offsets(self) -> NDArray[np.int64]:
        return self.passages[0].offsets

    @cached_property
    def within_words(self) -> NDArray[np.bool_]:
        """(tokens, 2): whether each token starts inside a word, and whether it ends inside one."""
        inside = np.zeros(len(self.words) + 1, bool)
        for word in TOKEN.finditer(self.words):
            inside[word.start() + 1 : word.end()] = True
        return inside[self.offsets]

    def span(self, tokens: Tokens) -> Span:
        return whole_characters(
            (int(self.offsets[tokens[0], 0]), int(self.offsets[tokens[1], 1])), self.words
        )

    def answers(self, spans: Iterable[Span]) -> list[Answer]:
        """Convert a cell's spans to tokens, grouped by their words. Where two overlap, the longer stays."""
        found = [
            (int(touched[0]), int(touched[-1]) + 1, words)
            for words, places in wordings(spans, self.words).items()
            for start, end in places
            if len(touched := np.flatnonzero((self.offsets[:, 1] > start) & (self.offsets[:, 0] < end)))
        ]
        grouped: dict[str, list[Tokens]] = {}
        for first, end, words in without_overlaps(found):
            grouped.setdefault(words, []).append((first, end - 1))
        return list(grouped.values())

    def everywhere(self, spans: Iterable[Span], most: int | None) -> list[Span]:
        """Add other places of these spans' words, which give the same answer, up to `most` spans in all."""
        found = dict.fromkeys(spans)
        for start, end in list(found):
            if self.words.count(words := self.words[start:end]) > 1:
                room = None if most is None else max(0, most - len(found))
                others = [place for place in occurrences(words, self.words) if place not in found]
                found |= dict.fromkeys(others[:room])
        return sorted(found)

    def for_training(self, spans: Iterable[Span], generator: np.random.Generator) -> "Text":
        """Keep the windows that hold these spans and a few random others, to train on long texts quickly."""
        windows, spans = self.passages[0].windows, list(spans)
        marked = np.array(
            [
                any(((each.offsets[:, 1] > start) & (each.offsets[:, 0] < end)).any() for start, end in spans)
                for each in windows
            ]
        )
        others = generator.permutation(np.flatnonzero(~marked))
        if len(drawn := others[: max(FEWEST_OTHERS, TRAINING_WINDOWS - marked.sum())]) == len(others):
            return self
        kept = np.union1d(np.flatnonzero(marked), drawn)
        passages = [Passage([passage.windows[index] for index in kept]) for passage in self.passages]
        return Text(self.words, passages, np.where(marked[kept], 1, len(others) / len(drawn)).tolist())
