"""The first pass of the encoder: beside sentence-transformers, and for QA beside a plain forward pass."""

from argparse import Namespace

import numpy as np
import pandas as pd
import torch
from common import fresh, read, timed
from qa_data import new_learner, scores, splits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from alloop.files.offsets import trimmed
from alloop.models.batching import length_batches, padded
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER, EncoderSpec, FrozenEncoder
from alloop.settings import ModelSettings
from alloop.tasks.qa.learner.network import windows_of
from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER as QA_TRANSFORMER
from alloop.tasks.qa.spans import UNANSWERABLE, to_value

TEXTS = {"banking77": 10_003, "imdb": 2000}
TURNS = 4
QUESTIONS = 854


def accuracy(vectors, labels):
    """Of logistic regression, over 4 × 5 folds, so that every text is tested on."""
    folds = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(4)]
    classifier = LogisticRegression(C=10, max_iter=300)
    return 100 * np.mean([cross_val_score(classifier, vectors, labels, cv=each) for each in folds])


def encoding(options):
    """sentence-transformers cuts a text after 256 tokens, so alloop reads one window here, and not two."""
    from sentence_transformers import SentenceTransformer

    spec, folder = EncoderSpec.of(ModelSettings(max_windows=1)), fresh(options, "encoding")
    loading, peer = timed(SentenceTransformer, DEFAULT_TRANSFORMER)
    converting, encoder = timed(FrozenEncoder, spec, folder, folder)
    converting += timed(encoder.transformer.encode, ["Ready."])[0]
    rows = []
    for name, size in TEXTS.items():
        sample = read(options, name, "train").sample(size, random_state=0)
        parts = [part.tolist() for part in np.array_split(sample["text"].to_numpy(), TURNS)]
        turns = [(timed(encoder.transformer.encode, part), timed(peer.encode, part)) for part in parts]
        (ours, our_vectors), (theirs, their_vectors) = (
            (sum(seconds for seconds, _ in side), np.vstack([vectors for _, vectors in side]))
            for side in zip(*turns, strict=True)
        )
        note = (
            f"accuracy {accuracy(our_vectors, sample['label']):.2f} and "
            f"{accuracy(their_vectors, sample['label']):.2f}; "
            f"cosine {(our_vectors * their_vectors).sum(1).mean():.4f}"
        )
        rows.append((f"First encoding: {size:,} of {name}", ours, "sentence-transformers", theirs, note))
    return [*rows, ("Loading, with the one conversion", converting, "sentence-transformers", loading, "")]


@torch.no_grad()
def qa(options):
    """Only alloop's time includes tokenising, writing the cache, 100 samples and decoding."""
    from transformers import AutoModelForQuestionAnswering

    items, folder = splits(options.data, "molweni").test[:QUESTIONS], fresh(options, "qa")
    own = Namespace(cache=folder)
    reader = new_learner(own, {}).starting_model()
    plain = AutoModelForQuestionAnswering.from_pretrained(QA_TRANSFORMER).eval()
    reader.predict(items[:1].assign(question="Ready?"))

    longest, cutter = reader.description.longest_answer, reader.cutter

    def forward(windows):
        """Each window's start and end logits, from batches of like length."""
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
    return [(f"QA scoring: {len(items)} of Molweni", ours, "a plain forward pass", theirs, note)]


def best_answer(passage, logits, context, longest):
    """The usual decoding: the best pair of a start and an end, unless "no answer" is likelier."""
    own = [logits[window] for window in passage.windows]
    starts, ends = torch.cat([rows[1:] for rows in own]).T
    places = torch.arange(len(starts))
    lengths = places - places[:, None]
    pairs = (starts[:, None] + ends).where((lengths >= 0) & (lengths < longest), -torch.inf)
    if pairs.max() < min(rows[0].sum() for rows in own):
        return UNANSWERABLE
    first, last = divmod(int(pairs.argmax()), len(starts))
    return to_value([trimmed((int(passage.offsets[first, 0]), int(passage.offsets[last, 1])), context)])
