"""Makes synthetic pools of any size, whose texts are spliced from those of twenty Banking77 classes."""

import numpy as np
import pandas as pd

from alloop.hashing import digests
from alloop.models.encoders.transformer import SHARD_ITEMS
from lib.data import read
from lib.options import sized
from lib.projects import default_encoder

LABELS, TEST_ITEMS = sized(1000), sized(500)


def synthetic_pool(options, size):
    """Return `LABELS` real labelled rows, and `size` unlabeled ones that each join parts of two texts."""
    sources = _sources(options)
    return pd.concat([sources[:LABELS], pd.DataFrame({"text": _spliced(sources, size)[0]})])


def held_out_rows(options):
    """Return real labelled rows of the same classes, which are not among the pool's labelled ones."""
    return _sources(options)[LABELS : LABELS + TEST_ITEMS]


def fill_cache(options, cache, size):
    """Store a synthetic vector for each spliced text, between those of its two sources.

    Encoding a million texts would take hours, and speed.py times the encoder on its own.
    """
    transformer, sources = default_encoder(cache).transformer, _sources(options)
    real, (texts, pairs) = transformer.encode(sources["text"].tolist()).numpy(), _spliced(sources, size)
    noise = np.random.default_rng(0)
    for start in range(0, size, SHARD_ITEMS):
        rows = slice(start, start + SHARD_ITEMS)
        vectors = real[pairs[rows]].sum(1) + noise.normal(0, 0.03, (len(pairs[rows]), real.shape[1]))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        transformer.vectors.add(digests(texts[rows]), vectors, np.zeros(len(vectors), bool))


def _sources(options):
    rows = read(options, "banking77", "train")[["text", "label"]]
    return rows[rows["label"].isin(sorted(set(rows["label"]))[:20])].sample(frac=1, random_state=0)


def _spliced(sources, size):
    """Return the spliced texts, and for each the positions of the two that it is made of."""
    words = [text.split() for text in sources["text"]]
    pairs = np.random.default_rng(0).integers(len(words), size=(2 * size, 2))
    made = {" ".join(words[a][:7] + words[b][-5:]): (a, b) for a, b in pairs.tolist()}
    return list(made)[:size], np.array(list(made.values())[:size])
