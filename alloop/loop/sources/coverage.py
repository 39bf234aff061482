"""Keeps a sample like the items that it stands for, when a source has answered only some of them.

If every test item has a suggestion and few other items do, the test items are predicted better than the pool.
A score or a promise from them would then be too high.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alloop.evaluation.sources import UNUSUAL_Z
from alloop.frames import Items, Keyed, among
from alloop.hashing import uniform
from alloop.store.names import ItemState, Lane
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores


def ordinary_suggestions(snapshot: Snapshot) -> pd.DataFrame:
    """Return the suggestions, without those that an item has only because it was drawn to be checked."""
    table = snapshot.suggestions
    return table[~table["for_checking"] | among(table["key"], snapshot.training_items["key"])]


def teachable_items(snapshot: Snapshot, suggestions: pd.DataFrame) -> Items:
    """Return the items of the training lane that have one of these suggestions, in the random order."""
    items = snapshot.items
    return items[(items["lane"] == Lane.TRAIN) & among(items["key"], suggestions["key"])].sort_values("order")


def can_train(snapshot: Snapshot) -> bool:
    """Return whether there is a training label or a suggestion that a model could learn from."""
    has_labels = not snapshot.training_items.empty
    return has_labels or not teachable_items(snapshot, ordinary_suggestions(snapshot)).empty


def uneven_sources(
    snapshot: Snapshot, sample: Items, weights: Scores | None = None, file: Keyed | None = None
) -> dict[str, float]:
    """Find the sources that cover a clearly different share of the `sample` than of the `file` or the pool.

    Each comes with the share of its answers that the sample could keep, to be covered like the other items.
    `alloop suggest` records why it asked about an item, but a user's file of suggestions does not say.
    """
    if sample.empty or not snapshot.state.suggested:
        return {}
    # Labelling takes the hardest items out of the pool, and those are the likeliest to have a suggestion. So
    # the sample's share may lie anywhere between that of the unlabeled items and that of all training items.
    lane = snapshot.items[snapshot.items["lane"] == Lane.TRAIN]
    populations = [lane, lane[lane["state"] != ItemState.LABELED]] if file is None else [file]
    weights = np.ones(len(sample)) if weights is None else weights
    size = min(weights.sum() ** 2 / np.square(weights).sum(), sample["group"].nunique())
    uneven = {}
    for source, own in ordinary_suggestions(snapshot).groupby("source"):
        share = float(np.average(among(sample["key"], own["key"]), weights=weights))
        shares = [among(each["key"], own["key"]).mean() for each in populations if len(each)] or [share]
        nearest = float(np.clip(share, min(shares), max(shares)))
        if abs(share - nearest) > UNUSUAL_Z * (nearest * (1 - nearest) / size) ** 0.5 + 1 / size:
            uneven[str(source)] = round(float(shares[-1] / share), 2) if share > nearest else 1.0
    return uneven


def thinned(snapshot: Snapshot, table: pd.DataFrame, kept: Mapping[str, float], seed: int) -> pd.DataFrame:
    """Drop suggestions for the test lane at random, so that each of these sources keeps only this share.

    That makes a score about right. A promise needs more, and so leaves such a source out.
    """
    tested = table[among(table["key"], snapshot.items.loc[snapshot.items["lane"] == Lane.TEST, "key"])]
    dropped = uniform(seed, "thinning", tested["key"]) >= tested["source"].map(kept).fillna(1).to_numpy(float)
    return table.drop(tested.index[dropped])
