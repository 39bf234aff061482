"""Splits a capped run into stages, so that each stage's answers help to choose the next one's items.

A model that has learnt from the first answers is no longer unsure about the items that resemble those, so the
remaining requests go elsewhere.
"""

import math

import pandas as pd

from alloop.frames import Items
from alloop.loop.sources.coverage import teachable_items
from alloop.loop.suggesting.order import Kind
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.progress import progress

STAGES = 3
FEWEST_IN_A_STAGE = 100


def stage_sizes(workspace: Workspace, waiting: Items, k: int, most_of_pool: int) -> list[int]:
    """Return the most items of the pool for each stage. Only a model that trains in seconds gets several."""
    of_pool = int((waiting["kind"] == Kind.POOL).sum())
    size = min(most_of_pool, k - (len(waiting) - of_pool))
    stages = min(STAGES, size // FEWEST_IN_A_STAGE)
    if size >= of_pool or stages < 2 or not workspace.learner.fits_in_seconds:
        return [most_of_pool]
    step = math.ceil(size / stages)
    return [*[step] * (stages - 1), most_of_pool - step * (stages - 1)]


def model_so_far(workspace: Workspace, answers: pd.DataFrame) -> Model | None:
    """Train a model on the labels, the stored suggestions, and one source's `answers`. It is not stored."""
    trials, snapshot = workspace.trials(), workspace.snapshot
    trials.suggestions = pd.concat([answers, trials.suggestions]).drop_duplicates(["source", "key"])
    if snapshot.training_items.empty and teachable_items(snapshot, trials.suggestions).empty:
        return workspace.model()
    with progress("Choosing the next items"):
        return trials.fit(snapshot.training_items)
