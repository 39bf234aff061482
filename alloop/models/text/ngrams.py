"""Hashed word and character n-grams, weighted by TF-IDF. They need no download and work in any script."""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, pairwise
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse

from alloop.models.memo import Memo
from alloop.wording import UNSPACED

Rows = sparse.csr_array
_Row = tuple[NDArray[np.int32], NDArray[np.float32]]  # one row's columns and their values

BUCKETS = 2**20  # for words and word pairs; character n-grams have as many again
CHARACTER_GRAMS = (3, 4)
MAX_CHARACTERS = 20_000  # how much of a text is read where the rest is not wanted
COLUMN_BITS = 21
COUNTED_AT_ONCE = 2 ** (32 - COLUMN_BITS)  # so few texts that a row and a column fit in 32 bits
CHARACTERS_AT_ONCE = 2_000_000
LONGEST_REMEMBERED_PIECE = 100  # characters; a script without spaces has pieces as long as a paragraph
REMEMBERED_TEXTS, REMEMBERED_BYTES = 40_000, 250_000_000

# Scripts written without spaces give a token for each character. Punctuation marks are tokens too.
TOKEN = regex.compile(rf"[^\W{UNSPACED}]+|\S")
_WORD = regex.compile(rf"[^\W{UNSPACED}]+|\w")


def count_ngrams(texts: Sequence[str]) -> Rows:
    """Return the n-gram counts as (texts, 2 × BUCKETS)."""
    plain, blocks = list(map(_plain, texts)), list[Rows]()
    while (start := sum(block.shape[0] for block in blocks)) < len(plain):
        lengths = np.cumsum([*map(len, plain[start : start + COUNTED_AT_ONCE])])
        blocks.append(_count(plain[start : start + max(1, int(lengths.searchsorted(CHARACTERS_AT_ONCE)))]))
    if len(blocks) == 1:
        return blocks[0]
    return Rows(sparse.vstack([Rows((0, 2 * BUCKETS), dtype=np.float32), *blocks], format="csr"))


def _count(texts: list[str]) -> Rows:
    # Each distinct piece of text between two spaces is tokenised and hashed once, however often it occurs.
    seen = defaultdict[str, int](count().__next__)
    pieces = np.fromiter(map(seen.__getitem__, " ".join(texts).split(" ")), np.int64)
    owners = np.arange(len(texts), dtype=np.uint32).repeat([text.count(" ") + 1 for text in texts])

    def spelled_out(parts: Sequence[bytes]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Repeat each distinct piece's numbers wherever it occurs. Also return the text of each number."""
        sizes = np.fromiter(map(len, parts), np.int64) // 4
        starts, lengths = (sizes.cumsum() - sizes)[pieces], sizes[pieces]
        places = (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
        return np.frombuffer(b"".join(parts), np.uint32)[places], owners.repeat(lengths)

    hashed = (_remembered(each) if len(each) <= LONGEST_REMEMBERED_PIECE else _hashed(each) for each in seen)
    (words, word_rows), (columns, rows) = map(spelled_out, zip(*hashed, strict=True))
    # The first word is paired with an empty word, since it often shows what kind of text this is.
    before = np.roll(words, 1).astype(np.uint64) * (np.diff(word_rows, prepend=-1) == 0)
    pairs = (before << np.uint64(32) | words) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(44)
    cells = np.concatenate(
        [rows << COLUMN_BITS | columns, word_rows << COLUMN_BITS | pairs.astype(np.uint32)]
    )
    cells.sort()
    firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1])[: len(cells)])
    counts, cells = np.diff(firsts, append=len(cells)).astype(np.float32), cells[firsts]
    ends = np.append(cells.searchsorted(np.arange(len(texts), dtype=np.uint32) << COLUMN_BITS), len(cells))
    buckets = cells & (2 * BUCKETS - 1)
    return Rows((counts, buckets.view(np.int32), ends.astype(np.int32)), shape=(len(texts), 2 * BUCKETS))


class NgramCounter:
    """`count_ngrams` with a memory, since the many fits of a curve read the same texts."""

    def __init__(self) -> None:
        self._memo = Memo[str, _Row](REMEMBERED_BYTES, {})

    def __call__(self, texts: Sequence[str]) -> Rows:
        if not len(texts) or (self._memo.is_full and self._memo.known.keys().isdisjoint(texts)):
            return count_ngrams(texts)  # as in most of a pass over a large pool
        columns, values = zip(*self._memo.fetch(texts, _rows_and_size), strict=True)
        ends = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        return Rows((np.concatenate(values), np.concatenate(columns), ends), shape=(len(texts), 2 * BUCKETS))


def _rows_and_size(texts: list[str]) -> tuple[list[_Row], int]:
    """Count the texts' n-grams. The size in bytes has a floor, which limits how many texts are kept."""
    counts = count_ngrams(texts)
    spans = pairwise(counts.indptr.tolist())
    rows = [(counts.indices[start:end], counts.data[start:end]) for start, end in spans]
    return rows, max(8 * counts.nnz + sum(map(len, texts)), len(texts) * REMEMBERED_BYTES // REMEMBERED_TEXTS)


def inverse_frequencies(counts: Rows, fewest: int = 0) -> NDArray[np.float32]:
    """Return each n-gram's inverse document frequency.

    All n-grams that are in fewer than `fewest` texts get the same weight, so that the weights do not reveal
    which of them occur.
    """
    # Most buckets are empty and share one weight, so it is computed once, from a count of 0 at the end.
    seen, documents = np.unique(counts.indices, return_counts=True)
    documents = np.append(documents, 0)
    documents[documents < fewest] = 1
    distinct = 1 + np.log((1 + counts.shape[0]) / (1 + documents))
    weights = np.full(2 * BUCKETS, distinct[-1], np.float32)
    weights[seen] = distinct[:-1]
    return weights


def count_words(text: str) -> int:
    """Count the words without punctuation. In a script without spaces, each character counts as a word."""
    return len(_WORD.findall(text))


def tf_idf(counts: Rows, idf: NDArray[np.float32]) -> Rows:
    """Return TF-IDF rows of length 1. Words and character n-grams each have half of the squared length."""
    values = (1 + np.log(counts.data)) * idf.take(counts.indices)
    # A row's columns are sorted, so its words and its character n-grams each form one contiguous run.
    is_first = np.diff(counts.indices >= BUCKETS, prepend=True, append=True)
    is_first[counts.indptr] = True
    edges = np.flatnonzero(is_first)
    lengths = np.sqrt(2 * np.add.reduceat(values**2, edges[:-1], dtype=np.float64))
    values /= lengths.astype(np.float32).repeat(np.diff(edges))
    return Rows((values, counts.indices, counts.indptr), shape=counts.shape)


def column_picker(columns: NDArray[np.int64]) -> Callable[[Rows], Rows]:
    """Return a function for `rows[:, columns]` that avoids scipy's pass over every bucket on each call."""
    places = np.full(2 * BUCKETS, -1, np.int32)
    places[columns] = np.arange(len(columns))

    def pick(rows: Rows) -> Rows:
        found = places.take(rows.indices)
        kept = np.flatnonzero(found >= 0)
        ends = kept.searchsorted(rows.indptr).astype(np.int32)
        return Rows((rows.data.take(kept), found.take(kept), ends), shape=(rows.shape[0], len(columns)))

    return pick


def commonest(counts: Rows, limit: int) -> NDArray[np.int64]:
    """Return the `limit` columns that occur in the most rows, in ascending order."""
    seen, documents = np.unique(counts.indices, return_counts=True)
    return np.sort(seen[np.argsort(-documents, kind="stable")[:limit]]).astype(np.int64)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _hashed(piece: str) -> tuple[bytes, bytes]:
    """Return the hashes of a piece's tokens and the columns of their n-grams, as packed 32-bit numbers."""
    tokens = list(map(_hashed_token, TOKEN.findall(piece)))
    return b"".join([each[0] for each in tokens]), b"".join([each[1] for each in tokens])


_remembered = lru_cache(maxsize=2**17)(_hashed)


@lru_cache(maxsize=2**16)
def _hashed_token(token: str) -> tuple[bytes, bytes]:
    own, spaced = crc32(token.encode()), f" {token} "
    grams = [spaced[at : at + size] for size in CHARACTER_GRAMS for at in range(len(spaced) - size + 1)]
    columns = [own % BUCKETS, *[BUCKETS + crc32(gram.encode()) % BUCKETS for gram in grams]]
    return array("I", [own]).tobytes(), array("I", columns).tobytes()
