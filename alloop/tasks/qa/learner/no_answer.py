"""Decides what to do when no training label is "No answer".

Usually that means that every question has an answer. But users' files often hold only the questions for which
someone found one. In that case the starting model predicts "No answer" significantly more often in the pool
than on the labelled items. Those predictions are then trained on, so that the model does not learn to answer
everything.
"""

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from alloop.frames import Content
from alloop.models.base import Model
from alloop.store.names import PickedBy
from alloop.tasks.qa.spans import UNANSWERABLE

FEWEST_LABELS = 20  # if this many labels all have an answer, the model always gives one
POOL_SAMPLE = 200
SIGNIFICANCE = 0.01


def from_files(items: pd.DataFrame) -> "pd.Series[bool]":
    """Return which items have a label that was imported, and not asked for by alloop."""
    columns = items.reindex(columns=["picked_by", "value"])
    return columns["picked_by"].eq(PickedBy.IMPORT) & columns["value"].notna()


def answers_only_files(training: pd.DataFrame) -> pd.DataFrame:
    """Return the imported labels if none is "No answer", and otherwise no rows.

    No rows are returned either once enough labels from batches show what the pool is like.
    """
    files = training[from_files(training)]
    unchecked = len(training) - len(files) < FEWEST_LABELS
    return files if unchecked and (files["value"] != UNANSWERABLE).all() else files[:0]


def likely_unanswerable(start: Model, answerable: Content, pool: Content) -> Content:
    """Return the pool's items for which the `start` model predicts "No answer", to be trained on.

    Return no rows if there are enough `answerable` items, and Fisher's exact test does not find that
    prediction more common in the pool than among them.
    """
    in_pool, in_labels = (start.predict_all(items)["value"] == UNANSWERABLE for items in (pool, answerable))
    counts = np.array([[none.sum(), (~none).sum()] for none in (in_pool, in_labels)])
    differs = fisher_exact(counts, alternative="greater").pvalue <= SIGNIFICANCE
    return pool[in_pool] if differs or len(answerable) < FEWEST_LABELS else pool[:0]
