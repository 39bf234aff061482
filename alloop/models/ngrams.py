"""Hashed word and character n-grams, weighted by TF-IDF. They need no download and work in any script."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse

Rows = sparse.csr_array
_Row = tuple[NDArray[np.int32], NDArray[np.float32]]  # its columns and their values

BUCKETS = 2**20  # for words and word pairs, and as many again for characters
CHARACTER_GRAMS = (3, 4)
MAX_CHARACTERS = 20_000
COUNTED_AT_ONCE = 2048
REMEMBERED_BYTES = 250_000_000

# Scripts written without spaces give a token for each character. Punctuation marks are tokens too.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[^\W{UNSPACED}]+|\S")


def count_ngrams(texts: Sequence[str]) -> Rows:
    """(texts, 2 × BUCKETS) counts."""
    # The empty first token pairs with the opening word, which often tells the kind of text.
    tokenised = [["", *_TOKEN.findall(_plain(text))] for text in texts]
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(tokens) for tokens in tokenised])
    vocabulary: dict[str, int] = {}
    words = np.array([vocabulary.setdefault(word, len(vocabulary)) for word in chain(*tokenised)], np.int32)
    hashes = np.array([crc32(word.encode()) for word in vocabulary], np.uint64)[words]
    follows = owners[1:] == owners[:-1]
    pairs = (hashes[:-1] << np.uint64(32) | hashes[1:]) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(44)

    # A word's own features are worked out once, however often it occurs.
    spellings = [_word_features(word) for word in vocabulary]
    by_word = _tally(
        np.repeat(np.arange(len(spellings)), [len(features) for features in spellings]),
        np.fromiter(chain(*spellings), np.int32),
        (len(spellings), 2 * BUCKETS),
    )
    counts: Rows = _tally(owners, words, (len(texts), len(vocabulary))) @ by_word + _tally(
        owners[1:][follows], pairs[follows], (len(texts), 2 * BUCKETS)
    )
    counts.sort_indices()
    return counts


class NgramCounter:
    """`count_ngrams` with a bounded memory, since a curve's many fits read the same texts."""

    def __init__(self) -> None:
        self._known: dict[str, _Row] = {}
        self._room = REMEMBERED_BYTES

    def __call__(self, texts: Sequence[str]) -> Rows:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        fresh: dict[str, _Row] = {}
        for start in range(0, len(new), COUNTED_AT_ONCE):
            block = new[start : start + COUNTED_AT_ONCE]
            counts = count_ngrams(block)
            parts = (np.split(array, counts.indptr[1:-1]) for array in (counts.indices, counts.data))
            rows = dict(zip(block, zip(*parts, strict=True), strict=True))
            fresh |= rows
            self._room -= 8 * counts.nnz + sum(500 + len(text) for text in block)
            if self._room > 0:
                self._known |= rows
        columns, values = zip(*(fresh.get(text) or self._known[text] for text in texts), strict=True)
        ends = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        return Rows((np.concatenate(values), np.concatenate(columns), ends), shape=(len(texts), 2 * BUCKETS))


def inverse_frequencies(counts: Rows) -> NDArray[np.float32]:
    documents = np.bincount(counts.indices, minlength=2 * BUCKETS)
    weights: NDArray[np.float32] = (1 + np.log((1 + counts.shape[0]) / (1 + documents))).astype(np.float32)
    return weights


def tf_idf(counts: Rows, idf: NDArray[np.float32]) -> Rows:
    """Rows of length 1, half of it from words and half from characters."""
    values = (1 + np.log(counts.data)) * idf[counts.indices]
    halves = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)) + (counts.indices >= BUCKETS)
    values /= np.sqrt(2 * np.bincount(halves, values**2))[halves]
    return Rows((values, counts.indices, counts.indptr), shape=counts.shape)


def commonest(counts: Rows, limit: int) -> NDArray[np.int64]:
    """In order, the columns that the most rows have."""
    documents = np.bincount(counts.indices)
    seen = np.flatnonzero(documents)
    return np.sort(seen[np.argsort(-documents[seen], kind="stable")[:limit]])


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold()


@lru_cache(maxsize=2**16)
def _word_features(word: str) -> tuple[int, ...]:
    if not word:
        return ()
    spaced = f" {word} "
    grams = (spaced[at : at + size] for size in CHARACTER_GRAMS for at in range(len(spaced) - size + 1))
    return (crc32(word.encode()) % BUCKETS, *(BUCKETS + crc32(gram.encode()) % BUCKETS for gram in grams))


def _tally(rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]) -> Rows:
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return Rows((np.ones(len(rows), np.float32), places), shape=shape)
