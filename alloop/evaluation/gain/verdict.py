"""The gain over random in plain words: what is estimated, what it saved, and what the curve has measured."""

import pandas as pd

from alloop.results import GainEstimate
from alloop.store.names import Arm
from alloop.store.schema import Gain
from alloop.wording import count, metric_name

MAX_OVERLAP = 2 / 3
WIDEST = 0.5  # for the interval of a gain that is worth showing


def says_nothing(low: float, high: float) -> bool:
    """Whether a gain's interval allows both a large win and a large loss, as with too few labels."""
    return low <= 0 <= high and high - low > WIDEST


def verdict(curve: pd.DataFrame, gain: Gain | None) -> str | None:
    """A paragraph on the estimated gain, and one on the measured. `gain` is None if none was worked out."""
    if curve.empty:
        return None
    curve = curve[curve["segment"] == curve["segment"].max()]
    latest = curve[curve["arm"] == Arm.ACTIVE].iloc[-1]
    if gain is None:
        estimated = "The gain over random is not estimated yet: `alloop retrain` does that."
    elif gain.estimate is None:
        estimated = f"The gain over random cannot be estimated: {gain.obstacle}"
    else:
        estimated = _estimated(gain.estimate, latest)
    return "\n\n".join(filter(None, [estimated, _measured(curve)]))


def saved_range(estimate: GainEstimate) -> tuple[int, int | None] | None:
    """The labels saved, rounded outwards to two digits. None for an estimate that was stored without them."""
    if estimate.saved_low is None:
        return None
    high = None if estimate.saved_high is None else -rounded_down(-estimate.saved_high)
    return rounded_down(estimate.saved_low), high


def rounded_down(labels: int) -> int:
    """To two significant digits."""
    step: int = 10 ** max(0, len(str(abs(labels))) - 2)
    return labels // step * step


def saving_in_words(estimate: GainEstimate) -> str:
    """A sentence on the range of labels saved, which starts from its cautious end."""
    if (saved := saved_range(estimate)) is None:
        return "`alloop retrain` works out how many labels that saved."
    low, high = saved
    if low > 0:
        outcome = f"saved at least {count(low, 'label')}" + (
            "" if high is None else f", and at most {high:,}"
        )
    elif high is not None and high < 0:
        outcome = f"cost {-high:,} to {-low:,} labels more than random ones"
    else:
        worst = f"cost up to {count(-low, 'label')} more than random ones" if low else "saved nothing"
        best = "saved some" if high is None else f"saved up to {high:,}" if high else "broken even"
        outcome = f"may have {worst}, or may have {best}"
    if estimate.test_labels:
        return f"Counting the {estimate.test_labels:,} test labels as a cost, the picks {outcome}."
    return f"The picks {outcome}."


def _estimated(estimate: GainEstimate, latest: "pd.Series[float]") -> str:
    outcome = _outcome(estimate.gain, estimate.low, estimate.high, latest, "about ")
    text = f"Estimated: at {estimate.labels:,} labels, {outcome} {saving_in_words(estimate)}"
    return text + ("" if latest["model_picks"] else " No model has picked any label yet.")


def _measured(curve: pd.DataFrame) -> str | None:
    """Judged once: at the furthest point where the two arms stand apart."""
    gaps = curve[curve["arm"] == Arm.GAP]
    if gaps.empty:
        return (
            "Nothing is measured against random yet: the random arm is too short. "
            "Each batch's control share extends it, once that is answered."
        )
    # As the pool runs out both arms become the same items, and any gain must vanish.
    apart = gaps[gaps["overlap"] <= MAX_OVERLAP]
    last = (apart if len(apart) else gaps).iloc[-1]
    by_model, by_cold_start = last["model_picks"], last["cold_start_picks"]
    if not by_model and not by_cold_start:
        return None
    further = last["labels"] < gaps["labels"].max()
    at = f"Measured: at {last['labels']:,} labels,{'' if further else ' where the random arm ends,'}"
    beyond = " Further on, the two arms are mostly the same items." if further else ""
    if says_nothing(last["low"], last["high"]):
        return f"{at} there are too few labels to tell the picks from random.{beyond}"
    text = f"{at} {_outcome(last['value'], last['low'], last['high'], last)}"
    if not by_model:
        text += " No model had picked any of those labels, so this says nothing of uncertainty."
    elif by_cold_start:
        text += f" The cold start had picked {by_cold_start:,} of those labels, and uncertainty {by_model:,}."
    return text + beyond


def _outcome(gain: float, low: float, high: float, point: "pd.Series[float]", about: str = "") -> str:
    """Claims no more than the interval shows. `point` is the curve's row, which tells who picked."""
    by_model, by_cold_start = point["model_picks"], point["cold_start_picks"]
    picks = "the picks" if by_model and by_cold_start else "uncertainty" if by_model else "the cold start"
    interval = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}"
    metric = metric_name(str(point["metric"]))
    if low <= 0 <= high:
        return f"{picks} cannot be told from random yet ({interval} points of {metric})."
    did = "beat" if gain > 0 else "lost to"
    return f"{picks} {did} random by {about}{abs(100 * gain):.1f} points of {metric} ({interval})."
