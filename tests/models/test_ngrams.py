"""Counting n-grams in bulk."""

from collections import Counter
from itertools import pairwise
from zlib import crc32

from hypothesis import given
from hypothesis import strategies as st

from alloop.models.text import ngrams


def plainly(text):
    """Stored models hold weights by these columns, so they may never change."""
    tokens = ngrams.TOKEN.findall(ngrams._plain(text))
    words = [crc32(token.encode()) for token in tokens]
    pairs = [((a << 32 | b) * 0x9E3779B97F4A7C15) % 2**64 >> 44 for a, b in pairwise([0, *words])]
    grams = [f" {t} "[at : at + size] for t in tokens for size in (3, 4) for at in range(len(t) + 3 - size)]
    return Counter(
        [*(word % 2**20 for word in words), *pairs, *(2**20 + crc32(g.encode()) % 2**20 for g in grams)]
    )


def rows_of(counts):
    return [dict(zip(counts.indices[a:b], counts.data[a:b], strict=True)) for a, b in pairwise(counts.indptr)]


@given(st.lists(st.text("aB ß,\n\t 中文é🙂", max_size=20), max_size=6))
def test_counting_in_bulk_is_counting_one_by_one(texts):
    assert rows_of(ngrams.count_ngrams(texts)) == list(map(plainly, texts))


def test_texts_keep_their_rows_across_blocks():
    texts = [f"text {number}" * (number % 3) for number in range(2 * ngrams.COUNTED_AT_ONCE + 1)]
    assert rows_of(ngrams.count_ngrams(texts)) == list(map(plainly, texts))


def test_a_text_that_is_larger_than_a_block_is_counted_to_its_end(monkeypatch):
    monkeypatch.setattr(ngrams, "CHARACTERS_AT_ONCE", 1000)
    texts = ["short", "word " * 5000 + "ending", "中文" * 100]
    assert rows_of(ngrams.count_ngrams(texts)) == list(map(plainly, texts))
