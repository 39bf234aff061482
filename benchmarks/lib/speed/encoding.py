"""Times the encoder's first pass, beside sentence-transformers, and for questions beside a plain pass."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import StratifiedKFold, cross_val_score

from alloop.files.offsets import trimmed
from alloop.models.batching import length_batches, padded
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.tasks.qa.learner.network import windows_of
from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER as QA_TRANSFORMER
from alloop.tasks.qa.spans import UNANSWERABLE, to_value
from lib.data import read
from lib.options import sized
from lib.peers import installed, logistic_regression
from lib.projects import default_encoder, fresh
from lib.qa import new_learner, scores, splits
from lib.timing import timed

TEXTS = sized({"banking77": 10_003, "imdb": 2000}, {"imdb": 60})
QUESTIONS = sized("molweni", "restaurant8k_qa")
TURNS = sized(4)  # The two sides take turns, so that a slow moment affects both alike.


def accuracy(vectors, labels):
    """Return the accuracy of logistic regression over four repeats of five folds, in %."""
    folds = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(sized(4))]
    return 100 * np.mean(
        [cross_val_score(logistic_regression(10), vectors, labels, cv=each) for each in folds]
    )


def encoding(options):
    """sentence-transformers cuts a text after 256 tokens, so alloop reads one window here, and not two."""
    peer, loading, rows = None, np.nan, []
    if installed("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        loading, peer = timed(SentenceTransformer, DEFAULT_TRANSFORMER)
    converting, encoder = timed(partial(default_encoder, fresh(options, "encoding"), max_windows=1))
    converting += timed(encoder.transformer.encode, ["Ready."])[0]
    sides = [encoder.transformer, peer] if peer else [encoder.transformer]
    for name, size in TEXTS.items():
        sample = read(options, name, "train").sample(size, random_state=0)
        parts = [part.tolist() for part in np.array_split(sample["text"].to_numpy(), TURNS)]
        by_side = list(zip(*([timed(side.encode, part) for side in sides] for part in parts), strict=True))
        seconds = [sum(each for each, _ in turns) for turns in by_side]
        vectors = [np.vstack([each for _, each in turns]) for turns in by_side]
        note = "accuracy " + " and ".join(f"{accuracy(each, sample['label']):.2f}" for each in vectors)
        if peer:
            note += f"; cosine {(vectors[0] * vectors[1]).sum(1).mean():.4f}"
        theirs = seconds[1] if peer else np.nan
        rows.append(
            (f"First encoding: {size:,} of {name}", seconds[0], "sentence-transformers", theirs, note)
        )
    return [*rows, ("Loading, with the one conversion", converting, "sentence-transformers", loading, "")]


@torch.no_grad()
def qa(options):
    """Only alloop's time includes tokenising, writing the cache, 100 samples and decoding."""
    from transformers import AutoModelForQuestionAnswering

    items = splits(options, QUESTIONS).test
    reader = new_learner(options, {"model.cache": str(fresh(options, "qa"))}).starting_model()
    plain = AutoModelForQuestionAnswering.from_pretrained(QA_TRANSFORMER).eval()
    reader.predict(items[:1].assign(question="Ready?"))

    longest, cutter = reader.description.longest_answer, reader.cutter

    def forward(windows):
        """Return each window's start and end logits, which are computed in batches of like length."""
        logits = {}
        for batch in length_batches([len(window.tokens) for window in windows], 1024):
            outputs = plain(*padded([windows[row].tokens for row in batch], plain.config.pad_token_id))
            logits.update(zip(batch, torch.stack([outputs.start_logits, outputs.end_logits], 2), strict=True))
        return {window: logits[row][window.positions] for row, window in enumerate(windows)}

    ours, theirs, our_answers, their_answers = 0, 0, [], []
    for rows in np.array_split(np.arange(len(items)), TURNS):
        part = items.iloc[rows]
        seconds, predicted = timed(reader.predict, part)
        passages = list(map(cutter.passage, part["question"], part["context"]))
        their_seconds, logits = timed(forward, windows_of(passages))
        ours, theirs = ours + seconds, theirs + their_seconds
        our_answers += predicted["value"].tolist()
        their_answers += [
            best_answer(passage, logits, context, longest)
            for passage, context in zip(passages, part["context"], strict=True)
        ]
    f1 = [scores(pd.DataFrame({"value": answers}), items)["F1"] for answers in (our_answers, their_answers)]
    note = f"F1 {f1[0]:.2f} and {f1[1]:.2f}"
    return [(f"QA scoring: {len(items)} of {QUESTIONS}", ours, "a plain forward pass", theirs, note)]


def best_answer(passage, logits, context, longest):
    """Decode in the usual way: take the best pair of a start and an end, unless "no answer" is likelier."""
    own = [logits[window] for window in passage.windows]
    starts, ends = torch.cat([rows[1:] for rows in own]).T
    places = torch.arange(len(starts))
    lengths = places - places[:, None]
    pairs = (starts[:, None] + ends).where((lengths >= 0) & (lengths < longest), -torch.inf)
    if pairs.max() < min(rows[0].sum() for rows in own):
        return UNANSWERABLE
    first, last = divmod(int(pairs.argmax()), len(starts))
    return to_value([trimmed((int(passage.offsets[first, 0]), int(passage.offsets[last, 1])), context)])
