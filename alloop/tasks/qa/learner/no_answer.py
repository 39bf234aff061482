"""What it means that no training label is "No answer".

Mostly, that every question has one. But files often hold only the questions for which someone found an
answer. Then the starting model gives "No answer" clearly more often in the pool than on the labels, and its
word on the pool has to stand in for the missing labels, or the model would learn to answer everything.
"""

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from alloop.frames import Content
from alloop.models.base import Model
from alloop.store.names import PickedBy
from alloop.tasks.qa.spans import UNANSWERABLE

FEWEST_LABELS = 20  # all with an answer, before the model always gives one
POOL_SAMPLE = 200
SIGNIFICANCE = 0.01


def from_files(items: pd.DataFrame) -> "pd.Series[bool]":
    """Which items have a label that alloop did not ask for."""
    columns = items.reindex(columns=["picked_by", "value"])
    return columns["picked_by"].eq(PickedBy.IMPORT) & columns["value"].notna()


def answers_only_files(training: pd.DataFrame) -> pd.DataFrame:
    """The files' labels, if all have an answer and too few others show whether the pool is like them."""
    files = training[from_files(training)]
    unchecked = len(training) - len(files) < FEWEST_LABELS
    return files if unchecked and (files["value"] != UNANSWERABLE).all() else files[:0]


def likely_unanswerable(start: Model, answerable: Content, pool: Content) -> Content:
    """Those of the pool's items to train on as "No answer". None if enough labels are like the pool."""
    in_pool, in_labels = (start.predict_all(items)["value"] == UNANSWERABLE for items in (pool, answerable))
    counts = np.array([[none.sum(), (~none).sum()] for none in (in_pool, in_labels)])
    differs = fisher_exact(counts, alternative="greater").pvalue <= SIGNIFICANCE
    return pool[in_pool] if differs or len(answerable) < FEWEST_LABELS else pool[:0]
