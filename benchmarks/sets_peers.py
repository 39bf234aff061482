"""The peers of sets.py: small-text for several labels, and spaCy for entities. Resumable.

spaCy runs from an environment of its own, on the CoNLL files that alloop exports.
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from common import fresh, new_project, once, parse, show
from scipy.sparse import csr_matrix
from sets import ROUNDS, SETS, parser_for, splits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.settings import ModelSettings

PEER_STRATEGIES = ("CategoryVectorInconsistencyAndRanking", "RandomSampling")
SPACY_DEV = 300  # more labeled sentences, on which spaCy chooses when to stop. alloop gets none


def small_text_scores(options, name, seed):
    """Micro F1 at the last round, for logistic regression on the same frozen encoder."""
    import small_text

    k, (pool, scored) = SETS[name][1], splits(options, name)
    spec = EncoderSpec.of(ModelSettings(precision="float32"))
    encoder = FrozenEncoder(spec, options.work, options.cache).transformer
    x, scored_x = (encoder.encode(rows["text"].tolist()).numpy() for rows in (pool, scored))
    binarizer = MultiLabelBinarizer().fit([*pool["labels"], *scored["labels"]])
    y, scored_y = binarizer.transform(pool["labels"]), binarizer.transform(scored["labels"])
    order = np.random.default_rng(seed).permutation(len(y))
    # Its penalty and threshold are tuned for each set on extra labels, a favour that alloop does not get.
    fitted, held, merits = order[: k * ROUNDS], order[k * ROUNDS :], {}
    for penalty in (3, 10, 30, 100, 1000):
        model = OneVsRestClassifier(LogisticRegression(C=penalty, max_iter=300)).fit(x[fitted], y[fitted])
        probs = model.predict_proba(x[held])
        for threshold in np.arange(0.1, 0.55, 0.05):
            merits[penalty, threshold] = f1_score(y[held], probs > threshold, average="micro")
    penalty, threshold = max(merits, key=merits.get)
    factory = small_text.SklearnClassifierFactory(
        LogisticRegression(C=penalty, max_iter=300), y.shape[1], {"multi_label": True}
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
    """F1 of both, trained on the same random sentences."""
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
    scored.to_parquet(folder / "scored.parquet")
    ours = new_project(
        options, folder / "ours", parts["train"], {"task": "ner"}, test=folder / "scored.parquet"
    )
    return {
        "spaCy": json.loads((folder / "scores.json").read_text())["ents_f"],
        "alloop": ours.retrain().metrics["f1"],
    }


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--spacy", default=sys.executable, help="a Python that has spaCy")
    parser.add_argument("--vectors", default="en_core_web_md", help="spaCy's word vectors")
    options = parse(parser)
    for name in options.sets:
        peer = spacy_scores if SETS[name][0] == "ner" else small_text_scores
        runs = [
            once(options.work / "peers" / f"{name}-{seed}.json", peer, options, name, seed)
            for seed in range(options.seeds)
        ]
        show(name, 100 * pd.DataFrame(runs).agg(["mean", "min", "max"]))


if __name__ == "__main__":
    main()
