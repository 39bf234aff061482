"""Splits labels into folds, for judging each one by a model that was trained without it."""

import numpy as np
from numpy.typing import NDArray

from alloop.frames import Items
from alloop.hashing import uniform


def folds_of(items: Items, folds: int, seed: int) -> NDArray[np.intp]:
    """Each item's fold. A group stays in one fold, unless there are fewer groups than folds."""
    units = items["group"] if items["group"].nunique() >= folds else items["key"]
    return np.unique(uniform(seed, "fold", units), return_inverse=True)[1] % folds
