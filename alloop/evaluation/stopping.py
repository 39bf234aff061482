"""The stopping advice, from a forecast of the next batch's gain and from whether predictions have settled."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alloop.nouns import worded
from alloop.results import Outlook
from alloop.store.names import Arm
from alloop.store.snapshot import Snapshot

SETTLED = 0.02  # Predictions have settled once a batch changes under this share of them.
NEGLIGIBLE = 0.003  # A smaller gain is not worth another batch.
FEW_TEST_ITEMS = 100  # A score on fewer test items is too rough to act on.
RECENT = 0.4  # The trend is fitted to the points that have at least this share of the current labels.
# A score with a wider interval gets no forecast. 100 test items of equal weight always give a narrower one.
WIDEST_INTERVAL = 0.25
BY_TREND = "That is an estimate from the curve's trend."


def last_batch_size(snapshot: Snapshot, up_to: float = math.inf) -> int:
    """Count the training items that were sent in the latest round with any labels, up to round `up_to`."""
    batches, rounds = snapshot.batches, snapshot.training_items["round"]
    return int(((batches["round"] == rounds[rounds <= up_to].max()) & (batches["arm"] != Arm.TEST)).sum())


def in_points(gain: float) -> str:
    return f"about {100 * gain:.1f} points" if gain >= 0.001 else "under 0.1 points"


def likely_gain(labels: Sequence[float], scores: Sequence[float], batch: int) -> float | None:
    """Forecast what `batch` more labels add, by fitting a power law to the curve's recent errors.

    Return None if the curve is too short for that.
    """
    sizes, errors = np.array(labels, float), np.maximum(1 - np.array(scores), 1e-3)
    if len(sizes) < 3:
        return None
    recent = sizes >= max(1, min(RECENT * sizes[-1], sizes[-3]))
    if recent.sum() < 3 or sizes[-1] < 1.2 * sizes[recent][0]:
        return None
    power = min(0.0, np.polyfit(np.log(sizes[recent]), np.log(errors[recent]), 1)[0])
    return float(errors[-1] * (1 - (1 + batch / sizes[-1]) ** power))


def outlook(
    curve: pd.DataFrame, batch: int, changed: float | None, objection: str | None = None
) -> Outlook | None:
    """Advise whether to send another `batch` of items. Return None if there is no curve or no item left.

    `changed` is the share of the test predictions that the last batch changed. An `objection` is a reason to
    go on that the test score does not show, in whole sentences.
    """
    if curve.empty or not batch:
        return None
    active = curve[(curve["arm"] == Arm.ACTIVE) & (curve["segment"] == curve["segment"].max())]
    gain = likely_gain(active["labels"].tolist(), active["value"].tolist(), batch)
    low, high = active[["low", "high"]].iloc[-1]
    no_forecast = "The curve is too short to show what another batch would add." if gain is None else None
    if high - low > WIDEST_INTERVAL:
        gain = None
        no_forecast = (
            f"The test score is known only to lie between {low:.0%} and {high:.0%}, which is too rough to "
            "show what another batch would add."
        )
    settled, flat = changed is not None and changed < SETTLED, gain is not None and gain < NEGLIGIBLE
    well_tested = bool(active["test_items"].iloc[-1] >= FEW_TEST_ITEMS)
    stop = settled and flat and well_tested and not objection

    # The advice starts with what to do. If the forecast alone suggests stopping, it says why to go on.
    forecast = "" if gain is None else f"the next {batch:,} labels should add {in_points(gain)}"
    if gain is None:
        words = [f"Go on. {no_forecast}", objection if settled else None]
    elif not flat:
        words = [f"Go on: {forecast}.", BY_TREND, objection if settled else None]
    elif stop:
        words = [f"This is a good place to stop: {forecast}.", BY_TREND, _settling(changed)]
    else:
        reason = f"There are under {FEW_TEST_ITEMS} test labels." if settled else _settling(changed)
        words = [f"Do not stop yet, although by the curve's trend {forecast}.", objection or reason]
    advice = worded(" ".join(filter(None, words)))
    return Outlook(batch, gain, changed, settled, stop, advice, objection and worded(objection), no_forecast)


def _settling(changed: float | None) -> str:
    if changed is None:
        return "It is not known yet whether the predictions have settled."
    state = "have settled" if changed < SETTLED else "have not settled"
    return f"The test predictions {state}: the last batch changed {changed:.1%} of them."
