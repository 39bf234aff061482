"""What the curve shows, in plain words."""

import pandas as pd

from alloop.store.schema import ACTIVE, GAP
from alloop.wording import metric_name

MAX_OVERLAP = 2 / 3


def verdict(curve: pd.DataFrame) -> str | None:
    """Whether the picks beat random, judged once: at the furthest point where the two arms stand apart."""
    if curve.empty:
        return None
    curve = curve[curve["segment"] == curve["segment"].max()]
    gaps = curve[curve["arm"] == GAP]
    if gaps.empty:
        return (
            "Whether the picks beat random is not known yet: the random arm is too short. "
            "Each batch's control share extends it, once that is answered."
        )
    # As the pool runs out both arms become the same items, and any gain must vanish.
    apart = gaps[gaps["overlap"] <= MAX_OVERLAP]
    last = (apart if len(apart) else gaps).iloc[-1]
    by_model, by_cold_start = last["model_picks"], last["cold_start_picks"]
    if not by_model and not by_cold_start:
        return "Every label so far was picked at random, so there is no gain to measure."
    picks = "the picks" if by_model and by_cold_start else "uncertainty" if by_model else "the cold start"
    interval = f"95% interval {100 * last['low']:+.1f} to {100 * last['high']:+.1f}"
    at, points = (
        f"At {last['labels']:,} labels",
        f"{abs(100 * last['value']):.1f} points of {metric_name(last['metric'])}",
    )
    if last["low"] > 0:
        text = f"{at}, {picks} beat random by {points} ({interval})."
    elif last["high"] < 0:
        text = f"{at}, {picks} lost to random by {points} ({interval})."
    else:
        text = (
            f"{at}, {picks} cannot be told from random yet ({100 * last['value']:+.1f} points, {interval})."
        )
    if not by_model:
        text += " No model had picked any of those labels, so this says nothing of uncertainty."
    elif by_cold_start:
        text += f" The cold start had picked {by_cold_start:,} of those labels, and uncertainty {by_model:,}."
    furthest = curve.loc[curve["arm"] == ACTIVE, "labels"].max()
    if last["labels"] < gaps["labels"].max():
        text += " Further on, the two arms are mostly the same items."
    elif furthest > last["labels"]:
        text += f" The random arm ends there, so the gain at {furthest:,} labels is not known yet."
    return text
