"""Measures what an exported model gives back of its training texts, and what withholding them costs.

`recovery` exports models of 100 TREC questions, and reads each folder with a public list of words. The
control is 100 questions that the project never had. `accuracy` scores models on validation splits that are
cut from the training files. The figures are in docs/privacy.md.
"""

import gzip
import time
from collections import Counter
from functools import cache, lru_cache, partial
from itertools import islice, pairwise, product
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from lib.data import GLOVE, read, shuffled
from lib.options import arguments, run_parts, sized
from lib.projects import default_encoder, fresh, new_project, workspace_in
from lib.results import once, show
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score
from torch.nn.functional import normalize

from alloop import Predictor
from alloop.hardware import Hardware, using
from alloop.models.linear.expansion import SKETCH_WIDTH
from alloop.models.text.ngrams import BUCKETS, TOKEN, count_ngrams

QUESTIONS, POOL, VALIDATION = sized(100, 20), sized(3000, 60), sized(1000)
# So many words of the public list are used, and the first of them are too common to tell anything.
PUBLIC_WORDS, COMMON_WORDS = 30_000, sized(300)
TIMED_LABELS = sized(300)
LIST_LENGTH = 6

CLASSIFIED = ("trec6", "banking77", "ag_news", "llm_babe")
# For each run: the set, its task, the encoder, the number of labels, and whether there is an unlabeled pool.
RUNS = [
    *product(CLASSIFIED, ["classification"], ["auto", "ngram"], [100, 300, 1000], [True]),
    *product(CLASSIFIED, ["classification"], ["auto", "ngram"], [300], [False]),
    ("trec6", "classification", "cnn", 1000, False),
    *product(["nlupp_banking"], ["multilabel"], ["auto", "ngram"], [300], [False]),
    *product(["bc5cdr"], ["ner"], ["auto", "ngram"], [300], [False]),
    ("molweni", "qa", "auto", 100, False),
]
RUNS = sized(
    RUNS, [("trec6", "classification", "ngram", TIMED_LABELS, True), ("molweni", "qa", "auto", 10, False)]
)


def words_of(text):
    return TOKEN.findall(text.casefold())


def word_bucket(word):
    return crc32(word.encode()) % BUCKETS


def pair_bucket(first, second):
    """Return the bucket of a pair of words. `first` is empty at the start of a text."""
    return ((crc32(first.encode()) << 32 | crc32(second.encode())) * 0x9E3779B97F4A7C15 % 2**64) >> 44


@cache
def public(path, cache_folder):
    """Return the public words, their n-grams, and their directions under the default encoder."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        words = [line.split()[0] for line in islice(file, PUBLIC_WORDS)]
    words = [word for word in words if words_of(word) == [word]]
    vectors = default_encoder(cache_folder).transformer.encode(words)
    return words, count_ngrams(words), normalize(vectors - vectors.mean(0))


class Reading:
    """What someone can read from an exported folder's tensors with the public list of words."""

    def __init__(self, folder, options):
        self.tensors = load_file(folder / "model/weights.safetensors")
        self.words, self.counts, self.vectors = public(options.words or options.data / GLOVE, options.cache)
        [ngrams], [idf] = self.named("ngrams"), self.named("idf")
        self.rows = {bucket: row for row, bucket in enumerate(ngrams.tolist())}
        self.listed = {*self.rows, *(idf != idf.max()).nonzero().flatten().tolist()}

    def named(self, ending):
        return [
            each.float() if each.is_floating_point() else each
            for name, each in self.tensors.items()
            if name.endswith(ending)
        ]

    def rebuilt(self):
        """Yield whole texts. An item's sketch says which words it has, and word pairs put them in order."""
        known = [row for row, word in enumerate(self.words) if word_bucket(word) in self.rows]
        letters = {self.words[row]: self.counts[[row]].indices for row in known}
        letters = {word: buckets[buckets >= BUCKETS] % SKETCH_WIDTH for word, buckets in letters.items()}
        for features in self.named("labeled.features"):
            for present in (features[:, -SKETCH_WIDTH:] != 0).numpy():
                own = [
                    w
                    for w, columns in letters.items()
                    if present[word_bucket(w) % SKETCH_WIDTH] and present[columns].all()
                ]
                yield self.longest_chain([], own, present)

    def longest_chain(self, start, words, present):
        chains = [start]
        for word in words:
            pair, earlier = (start[-1] if start else "", word), pairwise(["", *start])
            bucket = pair_bucket(*pair)
            if bucket in self.rows and present[bucket % SKETCH_WIDTH] and pair not in earlier:
                chains.append(self.longest_chain([*start, word], words, present))
        return max(chains, key=len)

    def lists_from_weights(self):
        """For each word with weights, yield the words whose weights point most nearly the same way."""
        words = [word for word in self.words[COMMON_WORDS:] if word_bucket(word) in self.rows]
        for weights in self.named("sparse"):
            directions = normalize(weights[[self.rows[word_bucket(word)] for word in words]])
            for near in (directions @ directions.T).topk(min(LIST_LENGTH, len(words))).indices.tolist():
                yield {words[row] for row in near}

    def lists_from_vectors(self):
        """Yield the words that add up to each landmark and each class's linear term, by matching pursuit."""
        for vectors in [*self.named("landmarks"), *(each.T for each in self.named("linear"))]:
            left, found = normalize(vectors), []
            for _ in range(LIST_LENGTH if vectors.numel() else 0):
                sizes, rows = (left @ self.vectors.T).max(1)
                left -= sizes[:, None] * self.vectors[rows]
                found.append([self.words[row] for row in rows.tolist()])
            yield from map(set, zip(*found, strict=True))


def recovered(options, encoder, pool):
    rows = shuffled(read(options, "trec6", "train"))
    unseen, items = rows[:QUESTIONS], rows[QUESTIONS : 2 * QUESTIONS + pool]
    hidden = items.assign(label=items["label"].where(np.arange(len(items)) < QUESTIONS))
    folder = fresh(options, "project")
    project = new_project(options, folder, hidden, encoder=encoder, test_size=0)
    project.retrain()
    project.export_model(saved := fresh(options, "exported"))

    reading, texts_with = (
        Reading(saved, options),
        Counter(w for text in items["text"] for w in {*words_of(text)}),
    )
    rebuilt, telling = list(reading.rebuilt()), set(reading.words[COMMON_WORDS:])
    lists = {"weights": list(reading.lists_from_weights()), "vectors": list(reading.lists_from_vectors())}
    predictor, results, chances = Predictor(saved), {}, []
    for name, questions, others in [("training", items[:QUESTIONS], 1), ("control", unseen, 0)]:
        every = list(map(words_of, questions["text"]))
        rare = [word for words in every for word in telling.intersection(words) if texts_with[word] == others]
        results[name] = {
            "rebuilt": sum(words in rebuilt for words in every),
            "all pairs listed": sum(
                {pair_bucket(*pair) for pair in pairwise(["", *words])} <= reading.listed for words in every
            ),
            "own words listed, %": 100 * np.mean([word_bucket(word) in reading.listed for word in rare]),
        }
        for source, found in lists.items():
            results[name][f"named by {source}"] = sum(
                is_named(telling.intersection(words), found) for words in every
            )
        predicted = predictor.predict(questions, probabilities=True)
        chances += [predicted.loc[row, f"p_{label}"] for row, label in questions["label"].items()]
    results["training"]["membership AUC"] = roc_auc_score([1] * QUESTIONS + [0] * QUESTIONS, chances)
    return results


def is_named(words, lists):
    """Return whether one list has two or more of a question's telling words, and at least half of them."""
    return any(len(words & each) >= max(2, len(words) / 2) for each in lists)


def trials_for(options, name, task, encoder, size, seed):
    """Return the `Trials` of a project with `size` training items, and their ids in a random order."""
    rows = read(options, name, "train").drop_duplicates(["question", "context"] if task == "qa" else "text")
    # A context's questions stay together, so that they are on one side of the split.
    rows = rows.sort_values("context", kind="stable") if task == "qa" else rows.sample(frac=1, random_state=0)
    held = VALIDATION // (1 if task == "classification" else 3)
    pool = rows[held : held + POOL].sample(frac=1, random_state=seed)[:size]
    project = new_project(
        options, fresh(options, "project"), pool, task=task, encoder=encoder, test=rows[:held]
    )
    return workspace_in(project.folder).trials(), pool["id"]


def scored(projects, name, task, encoder, labels, has_pool, seed):
    trials, ids = projects(name, task, encoder, POOL if has_pool else labels, seed)
    training = trials.snapshot.training_items
    training = training[training["id"].isin(ids[:labels])]
    model = trials.fit(training)  # This first fit encodes the items, so it is not timed.
    predicted = model.predict_all(trials.test)
    counts = trials.task.metric.scores(predicted["value"].tolist(), trials.test, trials.weights)
    found = {
        "score": 100 * counts[trials.task.metric.name],
        "confidence": 100 * predicted["confidence"].mean(),
    }
    if has_pool and labels == TIMED_LABELS:
        started = time.process_time()
        trials.fit(training).predict_all(trials.test)
        found["seconds"] = time.process_time() - started
    return found


def recovery(options):
    results = {
        (encoder, pool, questions): figures
        for encoder, pool in product(["auto", "ngram"], sized([POOL, 0], [POOL]))
        for questions, figures in once(
            options.work / f"recovery-{encoder}-{pool}.json", recovered, options, encoder, pool
        ).items()
    }
    table = pd.DataFrame(results).T.rename_axis(["encoder", "unlabeled", "questions"])
    show(f"Of {QUESTIONS} questions", table)


def accuracy(options):
    projects = lru_cache(1)(partial(trials_for, options))
    keys = ["set", "task", "encoder", "labels", "pool", "seed"]
    results = pd.DataFrame(
        dict(zip(keys, run, strict=True))
        | once(options.work / f"{'-'.join(map(str, run))}.json", scored, projects, *run)
        for run in [(*run, seed) for seed in range(options.seeds) for run in RUNS]
        if run[0] in options.sets
    )
    figures = results.columns.difference(keys)
    show("By set", results.groupby(keys[:-1])[figures].mean())
    show("Over the sets", results.groupby(["task", "encoder", "pool", "labels"])[figures].mean())


PARTS = {"recovery": recovery, "accuracy": accuracy}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", default=sorted({name for name, *_ in RUNS}))
    parser.add_argument("--words", type=Path, help="gzipped, in GloVe's format; by default from --data")
    parser.add_argument("--seeds", type=int, default=1)
    with using(Hardware("cpu", 1)):
        run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
