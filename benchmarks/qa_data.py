"""What the question-answering benchmarks share: the splits and the learners."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.hashing import uniform
from alloop.loop.sources import open_source, with_labels
from alloop.settings import Settings
from alloop.tasks.base import Surroundings
from alloop.tasks.qa.design import Design
from alloop.tasks.qa.learner import SpanLearner
from alloop.tasks.qa.task import QuestionAnswering

# Questions in the pool, the validation split and the test set. Both of the first two come from `train`.
SIZES = {"molweni": (1600, 400, 854), "policyqa": (1400, 300, 400)}
TASK = QuestionAnswering(Settings(task="qa"), {})


@dataclass(frozen=True)
class Splits:
    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


def read(path: Path) -> pd.DataFrame:
    """A file's labelled questions as alloop reads them, shuffled context by context."""
    rows = with_labels(open_source(path, TASK, None), TASK, []).dropna(subset="value").drop_duplicates("key")
    return shuffled(rows)


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[uniform(0, "benchmark", rows["context"]).argsort(kind="stable")].reset_index(drop=True)


def splits(data: Path, name: str) -> Splits:
    return divide(read(data / name / "train.parquet"), read(data / name / "test.parquet"), name)


def divide(train: pd.DataFrame, test: pd.DataFrame, name: str) -> Splits:
    pool_size, validation_size, test_size = SIZES[name]
    validation = train.head(validation_size)
    pool = train[~train["context"].isin(validation["context"])].head(pool_size)
    return Splits(pool, validation, test.head(test_size))


def new_learner(options, changes, **design):
    """With these `changes` to the default settings, and to the parts of the `design` that are no settings."""
    settings = Settings(task="qa").changed(changes)
    surroundings = Surroundings(Path.cwd(), options.cache, pool_sample=None)
    return SpanLearner(settings, surroundings, Design.of(settings).model_copy(update=design))


def fit(learner, items, seed):
    items = items.sort_values("key")
    return learner.fit(items, items["value"].tolist(), seed)


def pick(learner, model, pool, k, strategy, select, seed):
    """k of the pool, through the same picker as `alloop acquire`."""
    if strategy == "random":
        return pool.iloc[uniform(seed, "order", pool["key"]).argsort()[:k]]
    picker = Picker(learner, model, model.samples, seed)
    loaded = load_strategy(strategy)

    def find(search):
        return search.shortlist([search.scorer(model, loaded)(pool)])

    return pool.loc[picker.pick(loaded, select or TASK.default_select, find, k).index]


def scores(predicted, items):
    each = TASK.item_scores(predicted["value"].tolist(), items)
    return {"EM": 100 * each["exact_match"].mean(), "F1": 100 * each["f1"].mean()}
