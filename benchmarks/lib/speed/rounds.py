"""Times ten rounds of 250 on Banking77 from raw text, beside small-text on the same encoder.

Each side loads the encoder, reads the pool and the test set, and in each round picks, trains and scores.
"""

import numpy as np
import pandas as pd

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import read
from lib.options import sized
from lib.peers import installed, small_text_curve
from lib.projects import fresh
from lib.timing import timed

K, ROUNDS = sized(250), sized(10)
PENALTY = 30  # The tuning in label_efficiency.py chooses this penalty for this set.


def alloop_accuracy(options):
    """Run the rounds as `alloop simulate` runs one strategy, with an empty cache."""
    files = (options.data / f"banking77/{split}.parquet" for split in ("train", "test"))
    oracle = read_oracle(options, {"model.cache": "cache"}, *files)
    campaign = Campaign(*oracle.open(fresh(options, "rounds"), NO_PREANNOTATION))
    for _ in range(ROUNDS):
        trained = campaign.round(K)
    return trained.metrics["accuracy"]


def small_text_accuracy(train, test):
    from sentence_transformers import SentenceTransformer

    encoder, names = SentenceTransformer(DEFAULT_TRANSFORMER), pd.Index(train["label"].unique())
    data = (
        (encoder.encode(rows["text"].tolist()), names.get_indexer(rows["label"])) for rows in (train, test)
    )
    return small_text_curve("BreakingTies", PENALTY, *data, K, ROUNDS, seed=0)[-1]


def rounds(options):
    if has_peer := installed("small_text") and installed("sentence_transformers"):
        # They are imported first, so that neither side's time has the imports that they share.
        import sentence_transformers  # noqa: F401
        import small_text  # noqa: F401
    train, test = (read(options, "banking77", split) for split in ("train", "test"))
    ours, our_accuracy = timed(alloop_accuracy, options)
    theirs, their_accuracy = timed(small_text_accuracy, train, test) if has_peer else (np.nan, np.nan)
    note = f"accuracy {our_accuracy:.1%} and {their_accuracy:.1%}"
    return [(f"{ROUNDS} rounds on Banking77", ours, "small-text, frozen", theirs, note)]
