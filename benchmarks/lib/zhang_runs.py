"""Trains one of the networks of Zhang et al., scores its test items by every method, and keeps the result."""

import json
import sys
import time
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from alloop.acquisition.registry import load_strategy
from alloop.hashing import digest
from alloop.models.base import Resources
from alloop.settings import Settings
from alloop.tasks.classification.task import Classification
from lib.data import GLOVE, read
from lib.options import arguments, sized
from lib.projects import QUICK

RATIOS = (0, 0.1, 0.2, 0.3, 0.4)
METHODS = ("pl-variance", "distance", "nngp", "dropout-variance", "dropout-entropy", "softmax")
VALIDATION_ITEMS = sized(1500, 40)


@dataclass(frozen=True)
class Run:
    data: str
    train: int | None = None  # The size of a random sample of the split, or None for all of it.
    test: int | None = None
    changes: dict = field(default_factory=dict)  # These change the settings of a `cnn` on GloVe.
    seed: int = 0
    validation: bool = False  # If true, rows of the training file that are not trained on are scored.

    def changed(self, changes):
        return replace(self, changes=self.changes | changes)


def zhang_arguments(description, parts):
    parser = arguments(description, parts)
    parser.add_argument("--vectors", default=GLOVE, help="a file in the data folder")
    return parser


def result(options, run):
    """Return a row for each test item, with its `label`, its `prediction` and each method's score."""
    path = _path(options, run)
    if not path.exists():
        _measure(options, run, path)
    return pd.read_parquet(path)


def features(options, run):
    result(options, run)
    return np.load(_path(options, run).with_suffix(".npy"))


def kept(scored, method, ratio):
    """Return the rows that are left once the most uncertain share has gone to people."""
    return scored.nsmallest(len(scored) - round(ratio * len(scored)), method)


def accuracy(rows):
    """Accuracy equals the paper's micro-F1, since each item has one label."""
    return (rows["label"] == rows["prediction"]).mean()


def macro_f1(rows):
    return f1_score(rows["label"], rows["prediction"], average="macro")


def positive_f1(rows):
    return f1_score(rows["label"], rows["prediction"], pos_label="positive")


def _path(options, run):
    name = digest(options.vectors, json.dumps(vars(run), sort_keys=True))
    return options.work / "zhang" / f"{run.data}-{name}.parquet"


def _measure(options, run, path):
    started = time.process_time()
    train = read(options, run.data, "train").sample(frac=1, random_state=0)
    if run.validation:
        test, train = train[:VALIDATION_ITEMS], train[VALIDATION_ITEMS:]
    else:
        test = read(options, run.data, "test").sample(frac=1, random_state=0)
    train, test = train[: sized(run.train, 40)], test[: sized(run.test, 40)]
    changes = {"model.encoder": "cnn", "model.vectors": options.vectors} | QUICK | run.changes
    settings = Settings().changed(changes)
    # With no table of classes, their names are not used as examples: the paper has nothing like that.
    learner = Classification(settings, {}).learner(Resources(options.data, options.cache, train[:0].head))
    model = learner.fit(train, train["label"].tolist(), run.seed)
    trained = time.process_time()

    sample = model.sampler(settings.model.samples, run.seed)
    strategies = {name: load_strategy(name) for name in METHODS if name != "nngp" or not run.validation}
    frames, vectors = [], []
    for start in range(0, len(test), model.chunk_size):
        items = test[start : start + model.chunk_size]
        samples = sample(items)
        scores = {name: strategy.score(samples).numpy() for name, strategy in strategies.items()}
        prediction = np.array(model.values)[samples.logits().argmax(1).numpy()]
        frames.append(items[["label"]].assign(prediction=prediction, **scores))
        vectors.append(samples.features().half().numpy())
    scored = pd.concat(frames)
    path.parent.mkdir(exist_ok=True)
    np.save(path.with_suffix(".npy"), np.concatenate(vectors))
    scored.to_parquet(path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)
    print(f"{run}: {accuracy(scored):.3f}, trained in {trained - started:.0f} s", file=sys.stderr, flush=True)
