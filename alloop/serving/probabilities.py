"""Gives each class's probability as a column of the predictions."""

import numpy as np
import pandas as pd

from alloop.errors import UsageError
from alloop.frames import Content
from alloop.models.base import Model
from alloop.tasks.base import Task

PREFIX = "p_"


def require_classes(task: Task) -> None:
    if task.questions:
        raise UsageError(
            "Leave out `--probabilities`: each question's cell already has its own, in `NAME_confidence`."
        )
    if not task.has_classes or task.labels.quotes_text:
        raise UsageError(
            f"{task.title} answers with spans, so an item has no probability for each class. `confidence` is "
            "that of its whole answer."
        )


def class_columns(model: Model, task: Task, items: Content) -> pd.DataFrame:
    """Return a `p_CLASS` column for each class."""
    names = task.classes.names
    found = model.calibrated_probabilities(items, [*names]) if len(items) else np.zeros((0, len(names)))
    if found is None:
        raise UsageError(f"{task.title} gives no probability for each class.")
    return pd.DataFrame(found, items.index, [PREFIX + name for name in names.values()])
