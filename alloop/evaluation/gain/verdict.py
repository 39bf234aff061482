"""Words the verdict on the gain over random picks: the estimate, the labels saved and the measurement."""

from typing import Any

import pandas as pd

from alloop.results import GainEstimate
from alloop.store.names import Arm
from alloop.store.schema import Gain
from alloop.wording import count, metric_name

MAX_OVERLAP = 2 / 3  # Two arms count as distinct if they share at most this part of their items.
WIDEST = 0.5  # A wider interval that includes 0 is not worth showing.


def says_nothing(low: float, high: float) -> bool:
    """Say whether a gain's interval allows both a large win and a large loss, as with too few labels."""
    return low <= 0 <= high and high - low > WIDEST


def verdict(curve: pd.DataFrame, gain: Gain | None) -> str | None:
    """Write a paragraph on the estimated gain, and one on the measured gain.

    `gain` is None if no estimate has been attempted for this model.
    """
    if curve.empty:
        return None
    curve = curve[curve["segment"] == curve["segment"].max()]
    latest = curve[curve["arm"] == Arm.ACTIVE].iloc[-1]
    if gain is None:
        estimated = "The gain over random is not estimated yet: `alloop retrain` does that."
    elif gain.estimate is None:
        estimated = f"The gain over random cannot be estimated: {gain.obstacle}"
    else:
        found = gain.estimate
        outcome = _outcome(found.gain, found.low, found.high, latest["metric"], "about ")
        low, high = found.saved_low, found.saved_high
        if low is not None and low <= 0 and (high is None or high > 0):
            outcome += " It is not clear yet whether any labels were saved."
        estimated = f"Estimated: at {found.labels:,} labels, {outcome} {saving_in_words(found)}"
        estimated += "" if latest["model_picks"] else " No model has picked any label yet."
    return "\n\n".join(filter(None, [estimated, _measured(curve)]))


def brief_verdict(curve: pd.DataFrame, estimate: GainEstimate | None) -> str | None:
    """Give the verdict in one sentence, from the estimate if there is one and else from the measurement.

    Return None if neither can tell anything about the picks.
    """
    curve = curve[curve["segment"] == curve["segment"].max()]
    if estimate:
        point = curve[curve["arm"] == Arm.ACTIVE].iloc[-1]
        at = f"Estimated at {estimate.labels:,} labels"
        outcome = _outcome(estimate.gain, estimate.low, estimate.high, point["metric"], "about ")
    elif (gap := _furthest_gap(curve)) is not None and _has_picks(gap):
        if says_nothing(gap["low"], gap["high"]):
            return None
        point, at = gap, f"Measured at {gap['labels']:,} labels"
        outcome = _outcome(gap["value"], gap["low"], gap["high"], gap["metric"])
    else:
        return None
    return f"{at}{'' if point['model_picks'] else ', before a model picked any'}: {outcome}"


def saved_range(estimate: GainEstimate) -> tuple[int, int | None] | None:
    """Round the range of labels saved outwards, to two digits. Return None if no range was stored."""
    if estimate.saved_low is None:
        return None
    high = None if estimate.saved_high is None else -rounded_down(-estimate.saved_high)
    return rounded_down(estimate.saved_low), high


def rounded_down(labels: int) -> int:
    """Round down to two significant digits."""
    step: int = 10 ** max(0, len(str(abs(labels))) - 2)
    return labels // step * step


def saving_in_words(estimate: GainEstimate) -> str:
    """Describe the range of labels saved, starting from its cautious end."""
    if (saved := saved_range(estimate)) is None:
        return "`alloop retrain` works out how many labels that saved."
    low, high = saved
    if low > 0:
        at_most = "" if high is None else f", and at most {high:,}"
        outcome = f"saved at least {count(low, 'label')}{at_most}"
    elif high is not None and high < 0:
        outcome = f"cost {-high:,} to {-low:,} labels more than random ones"
    else:
        worst = f"cost up to {count(-low, 'label')} more than random ones" if low else "saved nothing"
        best = "saved some" if high is None else f"saved up to {high:,}" if high else "broken even"
        outcome = f"may have {worst}, or they may have {best}"
    if estimate.test_labels:
        return f"Counting the {estimate.test_labels:,} test labels as a cost, the picks {outcome}."
    return f"The picks {outcome}."


def _furthest_gap(curve: pd.DataFrame) -> "pd.Series[Any] | None":
    """Return the gap at the furthest point at which the two arms are still distinct."""
    if (gaps := curve[curve["arm"] == Arm.GAP]).empty:
        return None
    # As the pool runs out, both arms become the same items, so any gain must vanish.
    distinct = gaps[gaps["overlap"] <= MAX_OVERLAP]
    return (distinct if len(distinct) else gaps).iloc[-1]


def _has_picks(point: "pd.Series[Any]") -> bool:
    return bool(point["model_picks"] or point["cold_start_picks"])


def _measured(curve: pd.DataFrame) -> str | None:
    """Describe the gap at one point only."""
    if (last := _furthest_gap(curve)) is None:
        return (
            "Nothing is measured against random yet, because too few labels were drawn at random. "
            "Each batch adds some, once its control share is answered."
        )
    if not _has_picks(last):
        return None
    further = last["labels"] < curve.loc[curve["arm"] == Arm.GAP, "labels"].max()
    at = f"Measured: at {last['labels']:,} labels,{'' if further else ' where the random labels run out,'}"
    beyond = " Beyond that, the picks and the random labels are mostly the same items." if further else ""
    if says_nothing(last["low"], last["high"]):
        return f"{at} there are too few labels to tell the picks from random.{beyond}"
    text = f"{at} {_outcome(last['value'], last['low'], last['high'], last['metric'])}"
    if not last["model_picks"]:
        text += " Those picks were made before there was a model, so this says nothing about a model's picks."
    return text + beyond


def _outcome(gain: float, low: float, high: float, metric: str, about: str = "") -> str:
    """Describe a gain, and claim a difference only if the interval excludes 0."""
    interval, unit = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}", f"points of {metric_name(metric)}"
    if low <= 0 <= high:
        return f"there is no clear difference yet between the picks and random ({interval} {unit})."
    did = "beat" if gain > 0 else "lost to"
    return f"the picks {did} random by {about}{abs(100 * gain):.1f} {unit} ({interval})."
