"""How a classifier reads whole texts through a backbone."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress

import torch
from pydantic import BaseModel

from alloop.models.neural.backbone import Backbone, TransformerBackbone
from alloop.models.neural.design import CNN
from alloop.models.neural.text_features import (
    CachedDocument,
    Cnn,
    Document,
    PooledLstm,
    PooledTransformer,
    TextFeatures,
)
from alloop.models.neural.tuned_vectors import TunedVectors
from alloop.models.sharing import shared
from alloop.models.text.windows import LONGEST_TOKEN
from alloop.models.text.word_vectors import (
    LEARNED_WIDTH,
    RESERVED,
    UNKNOWN,
    shared_words,
    split_words,
    word_rows,
)

REMEMBERED_TEXTS = 50_000  # a curve's many fits read the same ones
LEARNED_SPREAD = 0.3  # of vectors that start at random; pretrained ones are scaled to 1

Read = Callable[[Sequence[str]], list[Document]]


class Vocabulary(BaseModel, frozen=True):
    """What a network on word vectors took from its training texts."""

    words: list[str] = []  # those that the pretrained vectors lack, whose rows follow theirs
    tuned_rows: list[int] = []


def vocabulary_of(backbone: Backbone, texts: Sequence[str]) -> Vocabulary:
    design, new = backbone.design, []
    if isinstance(backbone, TransformerBackbone) or (design.vectors and not design.tune_vectors):
        return Vocabulary()
    if backbone.vectors.words is not None:
        limit = design.window * design.max_windows
        used = [_first_words(text[: LONGEST_TOKEN * limit], limit + 1)[:limit] for text in texts]
        look_up = word_rows(backbone.vectors.words)
        new = shared_words(compress(words, (row == UNKNOWN for row in look_up(words))) for words in used)
    documents = document_reader(backbone, Vocabulary(words=new), set())(texts)
    return Vocabulary(words=new, tuned_rows=sorted(shared(rows for [rows] in documents)))


def document_reader(backbone: Backbone, vocabulary: Vocabulary, cut: set[int]) -> Read:
    """`cut` gets a hash of each text that is too long."""
    window, max_windows = backbone.design.window, backbone.design.max_windows
    if isinstance(backbone, TransformerBackbone):

        def read(texts: Sequence[str]) -> list[Document]:
            windows, longer = backbone.splitter(texts, window, max_windows)
            cut.update(map(hash, compress(texts, longer)))
            return list(map(CachedDocument, windows, texts))

        return read
    vectors, limit = backbone.vectors, window * max_windows
    look_up = None if vectors.words is None else word_rows([*vectors.words, *vocabulary.words])

    def document(text: str) -> Document:
        opening = text[: LONGEST_TOKEN * limit]
        # One word more than is read, to show that there are more.
        rows = look_up(_first_words(opening, limit + 1)) if look_up else vectors.tokenise(opening).ids
        if len(rows) > limit or len(opening) < len(text):
            cut.add(hash(text))
        return [rows[:limit]]

    return lambda texts: list(map(document, texts))


def fresh_features(backbone: Backbone, vocabulary: Vocabulary) -> TextFeatures:
    if isinstance(backbone, TransformerBackbone):
        return PooledTransformer(backbone.encoder, backbone.pooler, backbone.splitter.before_text)
    design, pretrained = backbone.design, backbone.vectors.table
    table = torch.zeros(RESERVED, LEARNED_WIDTH) if pretrained is None else pretrained
    table = torch.cat([table, table.new_zeros(len(vocabulary.words), table.shape[1])])
    vectors = TunedVectors(table, vocabulary.tuned_rows, LEARNED_SPREAD if pretrained is None else 0.0)
    return Cnn(vectors) if design.encoder == CNN else PooledLstm(vectors, design.hidden_size)


@lru_cache(REMEMBERED_TEXTS)
def _first_words(text: str, limit: int) -> list[str]:
    return list(map(sys.intern, split_words(text)[:limit]))
