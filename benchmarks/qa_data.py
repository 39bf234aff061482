"""The splits that the question-answering benchmarks share."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alloop.hashing import uniform
from alloop.loop.sources import open_source, with_labels
from alloop.settings import Settings
from alloop.tasks import task_class

# Questions in the pool, the validation split and the test set. Both of the first two come from `train`.
SIZES = {"molweni": (1600, 400, 854), "policyqa": (1400, 300, 400)}


@dataclass(frozen=True)
class Splits:
    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


def read(path: Path) -> pd.DataFrame:
    """A file's labelled questions as alloop reads them, shuffled context by context."""
    task = task_class("qa")(Settings(task="qa"), {})
    rows = with_labels(open_source(path, task, None), task, []).dropna(subset="value").drop_duplicates("key")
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
