"""Keeps a model's guesses for a sample of the unanswered items, so that `status` can forecast without it."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from alloop.errors import AlloopError
from alloop.frames import Items, Keyed, among, places
from alloop.loop.finishing.standing import Standing
from alloop.models.base import Model
from alloop.models.confidence import ConfidenceMap
from alloop.store.folder import Change
from alloop.store.schema import GUESSES, GUESSES_SCHEMA
from alloop.store.snapshot import Snapshot
from alloop.store.tables import path_of, read_frame, to_arrow, write_parquet

if TYPE_CHECKING:
    from alloop.loop.trials import Trials

SAMPLE = 2500  # the most drafted items in the sample, and the most other items
COMPARED = 1000  # the most items on which two models are compared, to see what the last labels taught
EARLIER_SHARE = 0.75  # the share of the labels that the earlier of those models has
FEW_MISTAKES = 10  # added to the expected mistakes, so that a few changed answers do not look like learning
LEAST_GAIN = 0.25  # A changed answer is taken to gain at least this share of its probability of being right.
LEAST_WEIGHT = 0.5  # A new calibration counts for at least this much against the earlier ones.
LEAST_OVERLAP = 0.7  # Stored guesses serve for a sample if they have this share of its items.


def guesses_for(snapshot: Snapshot, model: Model, items: Items) -> Keyed:
    """Return the model's prediction for each of the items, with their index and `key`."""
    chunks = snapshot.chunks(items.index, model.chunk_size, "Predicting")
    guesses = [model.predict_all(chunk).assign(key=chunk["key"]) for chunk in chunks]
    return pd.concat(guesses) if guesses else read_frame([], GUESSES_SCHEMA)


def sample_to_guess(standing: Standing) -> Items:
    parts = (standing.undrafted, standing.unanswered.loc[standing.automatic.index])
    return pd.concat(part.nsmallest(SAMPLE, "order") for part in parts)


def covers(guesses: Keyed, items: Items) -> bool:
    """Say whether enough of these items have a guess, which they lack after a large addition."""
    return bool(items.index.isin(guesses.index).sum() >= LEAST_OVERLAP * len(items))


def steadied(guesses: Keyed, earlier: Keyed, learnt: float) -> Keyed:
    """Blend each `confidence` with that of the `earlier` guesses at the same rank.

    Calibration on labels that were picked for being hard is noisy: from one round to the next, the expected
    number of mistakes can jump by half. So the new figures count only as far as the answers have changed.
    `learnt` is the factor by which the labels since then should have lowered the odds of a mistake.
    """
    if guesses.empty or not covers(earlier, guesses):
        return guesses
    earlier = earlier[earlier.index.isin(guesses.index)]
    changed = (guesses.loc[earlier.index, "value"] != earlier["value"]).sum()
    weight = np.clip(changed / (1 + (1 - earlier["confidence"]).sum()), LEAST_WEIGHT, 1)
    ranks = (guesses["confidence"].rank() - 0.5) / len(guesses)
    log_odds = ConfidenceMap().log_odds
    carried = log_odds(np.quantile(earlier["confidence"], ranks)) - math.log(learnt)
    blended = weight * log_odds(guesses["confidence"].to_numpy()) + (1 - weight) * carried
    return guesses.assign(confidence=ConfidenceMap().from_log_odds(blended))


def stage_guesses(change: Change, folder: str, guesses: Keyed) -> None:
    write_parquet(to_arrow(guesses, GUESSES_SCHEMA), change.stage(f"{folder}/{GUESSES}"))


def stored_guesses(snapshot: Snapshot) -> Keyed:
    """Read the guesses of the last `retrain`. A damaged table counts as empty, since it is made again."""
    try:
        rows = read_frame([f for f in snapshot.model_files if path_of(f).name == GUESSES], GUESSES_SCHEMA)
    except AlloopError:
        rows = read_frame([], GUESSES_SCHEMA)
    keys = snapshot.items["key"][among(snapshot.items["key"], rows["key"])]
    return snapshot.with_merges(rows, "value").iloc[places(keys, rows["key"])].set_axis(keys.index)


def learning_rate(trials: "Trials", guesses: Keyed) -> float:
    """Estimate the exponent of the power law by which the model's mistakes fall as its labels grow.

    The model is compared with one that lacks the latest quarter of the labels. An answer that those labels
    changed is right with its confidence c, and the earlier answer with at most 1 - c. This needs no test set.
    """
    training, guesses = (
        trials.snapshot.training_items.sort_values(["round", "order"]),
        guesses.sort_values("key"),
    )
    earlier, guesses = training.head(int(EARLIER_SHARE * len(training))), guesses.head(COMPARED)
    if earlier.empty or guesses.empty:
        return 0.0
    before = trials.fit(earlier).predict_all(trials.snapshot.with_content(guesses[["key"]]))["value"]
    sure = guesses.loc[before != guesses["value"], "confidence"].to_numpy()
    gained, left = np.maximum(2 * sure - 1, LEAST_GAIN * sure).sum(), (1 - guesses["confidence"]).sum()
    return min(1.0, math.log1p(gained / (left + FEW_MISTAKES)) / math.log(len(training) / len(earlier)))
