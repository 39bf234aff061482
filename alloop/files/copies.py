"""Maps spans from a returned copy of a text to the stored text.

The copy's line ends, spaces or accents may have changed in an editor or a spreadsheet.
"""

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
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\ufeff]")
_LETTER = regex.compile(r"\S\p{M}*+(?:[\u1160-\u11ff]|\p{M})*+")  # with its accents, or a Korean syllable
_WORD_EDGE = regex.compile(r"(?<!\w)|(?!\w)")


def normalised(text: str) -> str:
    """Remove differences of case, spacing and typography, and the apostrophe that escapes a formula."""
    return _folded(text).lstrip("' ")


def _folded(text: str) -> str:
    return fold(_INVISIBLE.sub("", text)).translate(_TYPOGRAPHY).replace("…", "...")


def same_character(original: str, received: str) -> bool:
    """Return whether saving the `original` character in some encoding can give the `received` one.

    An encoding that lacks a character writes a question mark, or the letter without its accent.
    """
    if original == received or original.isascii():
        return original == received
    return received in "?\ufffd" or (
        received.isascii() and received == unicodedata.normalize("NFD", original)[0]
    )


@dataclass(frozen=True)
class Copy:
    """A returned `text`, which can find in the `stored` text what an answer marked.

    An answer's offsets may count in either text, since a file can be converted before or after someone marks
    it. `earlier` has the values that the item has had before. `known` has their spans, which alloop itself
    may have written to the file.
    """

    stored: str
    text: str
    earlier: Sequence[str] = ()
    known: frozenset[Span] = frozenset()
    certain: bool = False  # whether offsets surely count in `text`, as those made from tags do
    _aligned: dict[str, list[tuple[Span, Span]]] = field(default_factory=dict, compare=False)

    def meant(self, span: Span, quoted: str = "") -> Span | None:
        """Return the stored text's span that these offsets mean, or None if the `quoted` words are missing.

        The offsets are taken to count in whichever text makes them cover the quoted words. With no quoted
        words, they count in the text in which they cover whole words, and failing that in the file's text.
        """
        if self.certain:
            return self._in_stored(span, self.text)
        readings = [self.stored] if span in self.known else [self.text, protect(self.text), self.stored]
        for text in [*readings, self.text]:
            if covers(span, quoted, text) if quoted else span in self.known or _is_words(span, text):
                return self._in_stored(span, text)
        if not quoted:  # offsets past the end of the file's text cannot count in it
            return self._in_stored(span, self.text if span[1] <= len(self.text) else self.stored)
        near = meant_by(span[0], places_of(quoted, self.text), self.text)
        return near and self._in_stored(near, self.text)

    def occurrences(self, words: str) -> list[Span]:
        """Find words that were copied from the file's text, and return their spans in the stored text."""
        return [self._in_stored(span, self.text) for span in occurrences(words, self.text)]

    def _in_stored(self, span: Span, text: str) -> Span:
        """Convert a span of `text` to a span of the stored text, or raise `InvalidAnswerError`."""
        if text == self.stored:
            return span
        if text not in self._aligned:
            self._aligned[text] = list(_aligned(text, self.stored))
        pairs = self._aligned[text]
        first = bisect_left(pairs, span[0] + 1, key=lambda pair: pair[0][1])
        last = bisect_left(pairs, span[1], key=lambda pair: pair[0][0]) - 1
        if first > last or normalised(text[pairs[last][0][1] : span[1]]):
            raise InvalidAnswerError(
                f"The text has changed, and {span[0]}:{span[1]} holds nothing of the original text. "
                "Put back the text that alloop wrote, in UTF-8, and count the offsets in that text."
            )
        return pairs[first][1][0], pairs[last][1][1]


def copy_in(item: Mapping[Any, Any]) -> Copy | None:
    """Return the copy of the item's text that came back in a file, if the item carries one."""
    return copy if isinstance(copy := item.get(RETURNED), Copy) else None


def _is_words(span: Span, text: str) -> bool:
    words = text[span[0] : span[1]]
    is_within = 0 < len(words.strip()) == span[1] - span[0]
    return is_within and all(_WORD_EDGE.match(text, edge) for edge in span)


def _aligned(text: str, stored: str) -> Iterator[tuple[Span, Span]]:
    """Yield each letter's span in both texts, up to the first letter in which they differ."""
    received, original = _letters(text), _letters(stored)
    guards = [
        next((n for n, (letter, _) in enumerate(each) if letter != "'"), 0) for each in (received, original)
    ]
    received, original = received[guards[0] - min(guards) :], original[guards[1] - min(guards) :]
    for (letter, place), (stored_letter, stored_place) in zip(received, original, strict=False):
        if not same_character(stored_letter, letter):
            return
        yield place, stored_place


def _letters(text: str) -> list[tuple[str, Span]]:
    """Return the normalised letters with their spans. One character can give several, as `…` and `ß` do."""
    return [(letter, match.span()) for match in _LETTER.finditer(text) for letter in _folded(match[0])]
