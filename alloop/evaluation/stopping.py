"""Stopping advice: what another batch is likely to bring, and whether predictions have settled."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alloop.results import Outlook
from alloop.store.names import Arm
from alloop.store.snapshot import Snapshot

SETTLED = 0.02  # the share of predictions that a batch may still change
NEGLIGIBLE = 0.003  # a gain that is not worth a batch
FEW_TEST_ITEMS = 100
RECENT = 0.4  # points with at least this share of today's labels show today's slope
WIDEST_INTERVAL = 0.25  # of a score whose trend is carried on. Any 100 test items of equal weight do better


def last_batch_size(snapshot: Snapshot, up_to: float = math.inf) -> int:
    """The training items of the latest round, `up_to` that one, that has any labels."""
    batches, rounds = snapshot.batches, snapshot.training_items["round"]
    return int(((batches["round"] == rounds[rounds <= up_to].max()) & (batches["arm"] != Arm.TEST)).sum())


def in_points(gain: float) -> str:
    return f"about {100 * gain:.1f} points" if gain >= 0.001 else "under 0.1 points"


def likely_gain(labels: Sequence[float], scores: Sequence[float], batch: int) -> float | None:
    """The curve's recent trend carried one batch on, as error falling with a power of the label count."""
    sizes, errors = np.array(labels, float), np.maximum(1 - np.array(scores), 1e-3)
    recent = sizes >= max(1, min(RECENT * sizes[-1], sizes[-3])) if len(sizes) >= 3 else sizes < 0
    if recent.sum() < 3 or sizes[-1] < 1.2 * sizes[recent][0]:
        return None
    power = min(0.0, np.polyfit(np.log(sizes[recent]), np.log(errors[recent]), 1)[0])
    return float(errors[-1] * (1 - (1 + batch / sizes[-1]) ** power))


def outlook(
    curve: pd.DataFrame, batch: int, changed: float | None, objection: str | None = None
) -> Outlook | None:
    """`changed` is the share of test predictions that the last batch changed.

    An `objection` is a reason to go on that the score cannot show.
    """
    if curve.empty or not batch:
        return None
    active = curve[(curve["arm"] == Arm.ACTIVE) & (curve["segment"] == curve["segment"].max())]
    gain = likely_gain(active["labels"].tolist(), active["value"].tolist(), batch)
    low, high = active[["low", "high"]].iloc[-1]
    no_forecast = "The curve is too short to show what another batch would bring." if gain is None else None
    if high - low > WIDEST_INTERVAL:
        gain = None
        no_forecast = (
            f"The test score is known only to lie between {low:.0%} and {high:.0%}, which is too rough to "
            "show what another batch would bring."
        )
    settled = changed is not None and changed < SETTLED
    stop = settled and gain is not None and gain < NEGLIGIBLE
    stop = stop and bool(active["test_items"].iloc[-1] >= FEW_TEST_ITEMS) and not objection
    words = [no_forecast] if no_forecast else []
    if gain is not None:
        words = [f"Another {batch:,} labels would bring {in_points(gain)}, estimated from the curve's trend."]
    if changed is not None:
        state = "have settled" if settled else "have not settled"
        words.append(f"Predictions {state}: the last batch changed {changed:.1%} of them.")
    if objection and (settled or (gain is not None and gain < NEGLIGIBLE)):
        words.append(objection)
    else:
        words.append("This is a good place to stop." if stop else "Go on.")
    return Outlook(batch, gain, changed, settled, stop, " ".join(words), objection, no_forecast)
