"""Splits labels into folds, so that each label can be predicted by a model that was trained without it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from alloop.frames import Items
from alloop.hashing import uniform


def split_groups(groups: Iterable[str], folds: int, seed: int, purpose: str) -> NDArray[np.intp]:
    """Return each row's fold. Whole groups are dealt out in turn, in an order set by `seed` and `purpose`."""
    return np.unique(uniform(seed, purpose, groups), return_inverse=True)[1] % folds


def folds_of(items: Items, folds: int, seed: int) -> NDArray[np.intp]:
    """Return each item's fold. A group stays in one fold, unless there are fewer groups than folds."""
    units = items["group"] if items["group"].nunique() >= folds else items["key"]
    return split_groups(units, folds, seed, "fold")
