"""Finds a pattern or a query's words in a column of texts, and finds the words that set some texts apart.

Both searches use RE2, which takes linear time.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from alloop.errors import UsageError
from alloop.wording import UNSPACED

MOST_WORDS = 40
OPENING = 2000  # Only this many characters of a text are read for its distinctive words.
STEM = 5  # a word loses up to three final letters, but keeps at least this many
_WORD = regex.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]{{1,2}}")
_WORD_EDGE = r"(?:^|$|[^\pL\pN\pM]|\p{Han}|\p{Hiragana}|\p{Katakana}|\p{Thai})"
_UNSPACED = regex.compile(rf"[{UNSPACED}]")


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    try:
        return np.asarray(pc.match_substring_regex(texts, pattern))
    except pa.ArrowInvalid as error:
        raise UsageError(
            f"The pattern cannot be used ({str(error).removeprefix('Invalid regular expression: ')}). It "
            "is in RE2's syntax, which has no look-arounds or back-references."
        ) from None


def words_of(query: str) -> list[str]:
    """Return the distinct words of a query, in lower case and crudely stemmed."""
    words = _WORD.findall(_folded(pa.array([query]))[0].as_py())
    return list(dict.fromkeys(word[: max(STEM, len(word) - 3)] for word in words))[:MOST_WORDS]


def presence(texts: pa.Array, words: list[str]) -> NDArray[np.bool_]:
    """Return, as (texts, words), whether each text has a word that begins with each of these words.

    A word of fewer than four letters has to match a whole word.
    """
    folded, found = _folded(texts), np.zeros((len(texts), len(words)), bool)
    for column, word in enumerate(words):
        edge = "" if _UNSPACED.match(word) else _WORD_EDGE
        rows = np.flatnonzero(matching(folded, re.escape(word)))
        found[rows, column] = matching(folded.take(rows), edge + re.escape(word) + edge * (len(word) < 4))
    return found


def coverage(present: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the share of the words that each text has, with the words weighted by inverse frequency.

    A word that no text has is ignored.
    """
    having = present.sum(0)
    weights = np.log1p((len(present) - having + 0.5) / (having + 0.5)) * (having > 0)
    return np.asarray(present @ (weights / max(weights.sum(), 1e-12)))


def distinctive_words(texts: Sequence[str], others: Sequence[str], limit: int) -> list[str]:
    """Return the words that many of the `texts` have and few of the `others` do, with the best first."""
    own, usual = _texts_with_word(texts), _texts_with_word(others)
    # A word's score is its term in the Kullback-Leibler divergence between the two sets of texts.
    scores = {
        word: times * math.log(times / len(texts) * (len(others) + 1) / (usual[word] + 1))
        for word, times in own.items()
        if times > 1 and times / len(texts) > 2 * usual[word] / max(1, len(others))
    }
    return sorted(scores, key=lambda word: (-scores[word], word))[:limit]


def _texts_with_word(texts: Sequence[str]) -> Counter[str]:
    folded = _folded(pa.array([text[:OPENING] for text in texts], pa.large_string())).to_pylist()
    return Counter(word for text in folded for word in set(_WORD.findall(text)) if len(word) > 1)


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
