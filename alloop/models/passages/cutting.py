"""Cuts a text into passages: its sentences and lines, and overlapping parts of those that are long.

Stored models were trained on passages that were cut in this way, and the cache holds their vectors. So a
change here needs a new `VERSION` of the cache, and would change what stored models predict.
"""

from collections.abc import Iterator
from itertools import islice

import regex

from alloop.wording import UNSPACED

Span = tuple[int, int]  # a passage's first character, and the one after its last

# These count words. A sentence whose full stop is missing runs into the next one, and some texts have no
# punctuation at all. The parts of a long sentence are so short that a few deciding words still dominate one.
SHORTEST, LONGEST = 3, 24
PART, STEP = 16, 10
LONG_TEXT = 80  # an encoder's vector for a shorter text still shows each of its sentences

_BREAK = regex.compile(
    r"""[.!?…؟।]["'”’»)\]]{0,3}\K\s"""
    r"|[。！？；]+[”’」』）]{0,3}\K"
    r"|[\n\r\u2028\u2029]"
    r"|</?(?:br|p|li|div) ?/?>"
)
# In a script without spaces, two characters count as a word.
_WORD = regex.compile(rf"(?:[{UNSPACED}]\p{{M}}{{0,3}}){{1,2}}|[^\s{UNSPACED}]{{1,40}}")


def is_long(text: str, words: int = LONG_TEXT) -> bool:
    """Return whether a text has over so many words, by default enough for a passage to be lost in them."""
    return len(text) >= 2 * words and any(islice(_WORD.finditer(text), words, None))


def passage_spans(text: str) -> list[Span]:
    """Return the passages of the text, in order. There is at least one."""
    spans = []
    for words in _sentences(text):
        if len(words) <= LONGEST:
            spans.append((words[0][0], words[-1][1]))
            continue
        steps = -(-(len(words) - PART) // STEP)
        firsts = (step * (len(words) - PART) // steps for step in range(steps + 1))
        spans += [(words[first][0], words[first + PART - 1][1]) for first in firsts]
    return spans or [(0, 0)]


def _sentences(text: str) -> Iterator[list[Span]]:
    """Yield the words of each sentence. A very short one, such as "Dr." or "Yes.", joins the next."""
    words, start = list[Span](), 0
    for found in _BREAK.finditer(text):
        words += [word.span() for word in _WORD.finditer(text, start, found.start())]
        start = found.end()
        if len(words) >= SHORTEST:
            yield words
            words = []
    if words := words + [word.span() for word in _WORD.finditer(text, start)]:
        yield words
