"""Measures the tasks whose answer is a set, which are several labels and entities, beside their peers.

`curves` runs `simulate` against random picks. `peers` runs small-text for several labels, and spaCy for
entities. spaCy runs from an environment of its own, on the CoNLL files that alloop exports. With `--split
validation`, the end of the training file is scored on, and the test file is not read. The figures are in
docs/results-sets.md.
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from lib.data import at_most, read
from lib.options import arguments, run_parts, sized
from lib.peers import installed, logistic_regression
from lib.projects import default_encoder, fresh, new_project, saved, simulate
from lib.results import once, show
from scipy.sparse import csr_matrix
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from alloop.report.terminal import show as show_simulated

# For each set: its task, and the sizes of a batch, of the pool and of the validation split.
SETS = {
    "nlupp_banking": ("multilabel", 150, 1551, 400),
    "goemotions": ("multilabel", 250, 5000, 2000),
    "bc5cdr": ("ner", 150, 3000, 900),
    "wnut17": ("ner", 150, 3000, 900),
}
SETS = sized(SETS, {"nlupp_banking": ("multilabel", 20, 60, 20), "bc5cdr": ("ner", 20, 60, 20)})
ROUNDS = sized(4)
PEER_STRATEGIES = ("CategoryVectorInconsistencyAndRanking", "RandomSampling")
SPACY_DEV = 300  # spaCy gets so many more labelled sentences to choose when to stop. alloop gets none.


def splits(options, name):
    *_, size, held = SETS[name]
    train = read(options, name, "train")
    pool, scored = (
        (train, read(options, name, "test")) if options.split == "test" else (train[:-held], train[-held:])
    )
    return at_most(pool, size), scored


def curves(options):
    for name in options.sets:
        task, k, *_ = SETS[name]
        plan = {"k": k, "rounds": ROUNDS, "seeds": options.seeds, "strategies": options.strategies}
        simulated = simulate(options, f"sets/{name}", *splits(options, name), {"task": task}, **plan)
        print(f"\n{name}, scored on {options.split}", flush=True)
        show_simulated(simulated)


def small_text_scores(options, name, seed):
    """Return micro F1 at the last round, for logistic regression on the same frozen encoder."""
    import small_text

    k, (pool, scored) = SETS[name][1], splits(options, name)
    encoder = default_encoder(options.cache, precision="float32").transformer
    x, scored_x = (encoder.encode(rows["text"].tolist()).numpy() for rows in (pool, scored))
    binarizer = MultiLabelBinarizer().fit([*pool["labels"], *scored["labels"]])
    y, scored_y = binarizer.transform(pool["labels"]), binarizer.transform(scored["labels"])
    order = np.random.default_rng(seed).permutation(len(y))
    # Its penalty and threshold are tuned for each set on extra labels, which alloop does not get.
    fitted, held, merits = order[: k * ROUNDS], order[k * ROUNDS :], {}
    for penalty in (3, 10, 30, 100, 1000):
        model = OneVsRestClassifier(logistic_regression(penalty)).fit(x[fitted], y[fitted])
        probs = model.predict_proba(x[held])
        for threshold in np.arange(0.1, 0.55, 0.05):
            merits[penalty, threshold] = f1_score(y[held], probs > threshold, average="micro")
    penalty, threshold = max(merits, key=merits.get)
    factory = small_text.SklearnClassifierFactory(
        logistic_regression(penalty), y.shape[1], {"multi_label": True}
    )
    scores = {}
    for strategy in PEER_STRATEGIES:
        data = small_text.SklearnDataset(x, csr_matrix(y), target_labels=np.arange(y.shape[1]))
        own = {} if strategy == "RandomSampling" else {"prediction_threshold": threshold, "pbar": None}
        learner = small_text.PoolBasedActiveLearner(factory, getattr(small_text, strategy)(**own), data)
        learner.initialize_data(order[:k], csr_matrix(y[order[:k]]))
        for _ in range(ROUNDS - 1):
            learner.update(csr_matrix(y[learner.query(k)]))
        predicted = learner.classifier.model.predict_proba(scored_x) > threshold
        scores[strategy] = f1_score(scored_y, predicted, average="micro")
    return scores


def spacy_scores(options, name, seed):
    """Return the F1 of spaCy and of alloop, which are trained on the same random sentences."""
    size, (pool, scored) = SETS[name][1] * ROUNDS, splits(options, name)
    pool, folder = pool.sample(frac=1, random_state=seed), fresh(options, f"spacy-{name}-{seed}")

    def spacy(*words):
        subprocess.run([options.spacy, "-m", "spacy", *words], cwd=folder, check=True, stdout=sys.stderr)

    parts = {"train": pool[:size], "dev": pool[size : size + SPACY_DEV], "scored": scored}
    for part, rows in parts.items():
        project = new_project(options, folder / part, rows, {"task": "ner"}, test_size=0)
        project.export(folder / f"{part}.conll")
        spacy("convert", f"{part}.conll", ".", "--converter", "ner")
    spacy("init", "config", "config.cfg", "--pipeline", "ner")
    vectors = [
        "--paths.vectors",
        options.vectors,
        "--components.tok2vec.model.embed.include_static_vectors",
        "true",
    ]
    paths = ["--paths.train", "train.spacy", "--paths.dev", "dev.spacy", "--system.seed", str(seed)]
    spacy("train", "config.cfg", "--output", ".", *paths, *vectors)
    spacy("evaluate", "model-best", "scored.spacy", "--gold-preproc", "--output", "scores.json")
    test = saved(scored, folder / "scored.parquet")
    ours = new_project(options, folder / "ours", parts["train"], {"task": "ner"}, test=test)
    return {
        "spaCy": json.loads((folder / "scores.json").read_text())["ents_f"],
        "alloop": ours.retrain().metrics["f1"],
    }


def peers(options):
    for name in options.sets:
        is_ner = SETS[name][0] == "ner"
        if installed("spacy", options.spacy) if is_ner else installed("small_text"):
            peer = spacy_scores if is_ner else small_text_scores
            runs = [
                once(options.work / "peers" / f"{name}-{seed}.json", peer, options, name, seed)
                for seed in range(options.seeds)
            ]
            show(f"{name}, the peer's F1", 100 * pd.DataFrame(runs).agg(["mean", "min", "max"]))


PARTS = {"curves": curves, "peers": peers}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=sized(3))
    parser.add_argument("--strategies", nargs="+", default=[], help="NAME or NAME:SELECT")
    parser.add_argument("--spacy", default=sys.executable, help="a Python that has spaCy")
    parser.add_argument("--vectors", default="en_core_web_md", help="spaCy's word vectors")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
