"""A text that comes back in a file, whose line ends, spaces or accents may have changed on the way."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from alloop.errors import InvalidAnswerError
from alloop.files.formulas import protect
from alloop.files.offsets import Span, covers, meant_by, occurrences, places_of
from alloop.wording import fold

RETURNED = "returned"  # the field of an item, or the column of a file's rows, that may hold a `Copy`

_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\ufeff]")
_LETTER = regex.compile(r"\S\p{M}*+(?:[\u1160-\u11ff]|\p{M})*+")  # with its accents, or a Korean syllable
_WORD_EDGE = regex.compile(r"(?<!\w)|(?!\w)")


def plain(text: str) -> str:
    """Less the case, the spacing, the typography, and the apostrophe that guards a formula."""
    return _folded(text).lstrip("' ")


def _folded(text: str) -> str:
    return fold(_UNSEEN.sub("", text)).translate(_TYPOGRAPHY).replace("…", "...")


def same_character(went: str, came: str) -> bool:
    """An encoding that lacks a character writes a question mark, or the letter without its accent."""
    if went == came or went.isascii():
        return went == came
    return came in "?\ufffd" or (came.isascii() and came == unicodedata.normalize("NFD", went)[0])


@dataclass(frozen=True)
class Copy:
    """Finds, in the `stored` text, what an answer marked in the `text` beside it.

    Offsets may count in either, since a file can be converted before or after someone marks it. The spans
    that alloop itself may have written there are `known`, and come from the item's `earlier` values.
    """

    stored: str
    text: str
    earlier: Sequence[str] = ()
    known: frozenset[Span] = frozenset()
    certain: bool = False  # whether offsets are sure to count in `text`, as those made from tags do
    _aligned: dict[str, list[tuple[Span, Span]]] = field(default_factory=dict, compare=False)

    def meant(self, span: Span, quoted: str = "") -> Span | None:
        """The reading in which the offsets hold the `quoted` words, or else whole words, or else the file's.

        None if the quoted words are not there.
        """
        if self.certain:
            return self._carried(span, self.text)
        readings = [self.stored] if span in self.known else [self.text, protect(self.text), self.stored]
        for text in [*readings, self.text]:
            if covers(span, quoted, text) if quoted else span in self.known or _is_words(span, text):
                return self._carried(span, text)
        if not quoted:  # offsets past the end of the file's text cannot count in it
            return self._carried(span, self.text if span[1] <= len(self.text) else self.stored)
        near = meant_by(span[0], places_of(quoted, self.text), self.text)
        return near and self._carried(near, self.text)

    def occurrences(self, words: str) -> list[Span]:
        """Where words are that were copied from the file's text."""
        return [self._carried(span, self.text) for span in occurrences(words, self.text)]

    def _carried(self, span: Span, text: str) -> Span:
        """The stored characters that stand for those of `text`. Raises `InvalidAnswerError`."""
        if text == self.stored:
            return span
        if text not in self._aligned:
            self._aligned[text] = list(_aligned(text, self.stored))
        pairs = self._aligned[text]
        first = bisect_left(pairs, span[0] + 1, key=lambda pair: pair[0][1])
        last = bisect_left(pairs, span[1], key=lambda pair: pair[0][0]) - 1
        if first > last or plain(text[pairs[last][0][1] : span[1]]):
            raise InvalidAnswerError(
                f"The text has changed, and {span[0]}:{span[1]} holds nothing that is in alloop's own. "
                "Put back the text that alloop wrote, in UTF-8, and count the offsets in that."
            )
        return pairs[first][1][0], pairs[last][1][1]


def copy_in(item: Mapping[Any, Any]) -> Copy | None:
    return copy if isinstance(copy := item.get(RETURNED), Copy) else None


def _is_words(span: Span, text: str) -> bool:
    words = text[span[0] : span[1]]
    is_within = 0 < len(words.strip()) == span[1] - span[0]
    return is_within and all(_WORD_EDGE.match(text, edge) for edge in span)


def _aligned(text: str, stored: str) -> Iterator[tuple[Span, Span]]:
    """The place in each text of every letter, for as far as the two agree."""
    came, went = _letters(text), _letters(stored)
    guards = [next((n for n, (letter, _) in enumerate(each) if letter != "'"), 0) for each in (came, went)]
    came, went = came[guards[0] - min(guards) :], went[guards[1] - min(guards) :]
    for (letter, place), (stored_letter, stored_place) in zip(came, went, strict=False):
        if not same_character(stored_letter, letter):
            return
        yield place, stored_place


def _letters(text: str) -> list[tuple[str, Span]]:
    """One character can be several letters, as `…` and `ß` are."""
    return [(letter, match.span()) for match in _LETTER.finditer(text) for letter in _folded(match[0])]
